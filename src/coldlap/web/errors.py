"""Every error is a page that says what to do, or JSON for a caller of the API."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from coldlap.core.errors import ColdlapError, InputError
from coldlap.web.render import filled


def explain_in(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, ColdlapError):
        app.add_exception_handler(kind, _explain)


def _explain(request: Request, error: Exception) -> Response:
    status, message = HTTPStatus.SERVICE_UNAVAILABLE, str(error)
    if isinstance(error, HTTPException):
        status, message = HTTPStatus(error.status_code), error.detail
    elif isinstance(error, RequestValidationError):
        status = HTTPStatus.BAD_REQUEST
        message = " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    elif isinstance(error, InputError):
        status = HTTPStatus.BAD_REQUEST
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": message}, status)
    heading = status.phrase.capitalize()
    if request.method == "POST" and status < HTTPStatus.INTERNAL_SERVER_ERROR:
        heading = "Nothing was done"
    elif request.method == "POST":
        # A server that answers late may still have carried the request out.
        heading, message = "It may not have been done", f"{message} Look at Runs before you retry."
    return filled(request, "error.html", {"heading": heading, "message": message}, status)
