"""Puts the dashboard together and serves it, behind its credentials and with its error pages."""

import base64
import gc
import secrets
import socket
from http import HTTPStatus

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse

from coldlap import __version__
from coldlap.core.errors import ColdlapError, InputError
from coldlap.lab.lab import Lab
from coldlap.store.home import Home
from coldlap.system.network import App, Message, Receive, SameOrigin, Send, credentials
from coldlap.web import (
    actions,
    api,
    farm,
    measure,
    overview,
    prometheus,
    render,
    results,
    runs,
    series,
    sides,
    sweeps,
)
from coldlap.web.site import Site

_HEADERS = {
    # plotly.js writes its styles into the page.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_ASK = PlainTextResponse(
    "Give the user and password of PREFECT_SERVER_API_AUTH_STRING.",
    401,
    {"WWW-Authenticate": 'Basic realm="coldlap", charset="UTF-8"'},
)
_PAGES = (overview, series, results, runs, sides, sweeps, farm, measure, actions)


class Guard:
    """Asks for any credentials that are set, and lets browsers load nothing from elsewhere."""

    def __init__(self, app: App) -> None:
        self.app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        answer = self.app if is_open or _is_known(Headers(scope=scope)) else _ASK
        await answer(scope, receive, with_headers)


def create_app(home: Home, lab: Lab) -> FastAPI:
    # FastAPI's own pages for the API load their scripts from a CDN.
    app = FastAPI(
        title="coldlap",
        summary="Read-only access to results, series, changes and the farm.",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.site = Site(home, lab)
    app.include_router(api.router)
    for module in (*_PAGES, render, prometheus):
        app.include_router(module.router, include_in_schema=False)
    for kind in (HTTPException, RequestValidationError, ColdlapError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Guard)
    app.add_middleware(SameOrigin)
    return app


def serve(app: FastAPI, listener: socket.socket) -> None:
    # Or each page that makes many objects would have the collector walk all that was imported.
    gc.freeze()
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def _is_known(headers: Headers) -> bool:
    if not (wanted := credentials()):
        return True
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = secrets.compare_digest(given.encode(), base64.b64encode(wanted.encode()))
    return matches and scheme.lower() == "basic"


def _explain(request: Request, error: Exception) -> Response:
    """Makes an error a page that says what to do, or JSON for a caller of the API."""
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
    return render.filled(request, "error.html", {"heading": heading, "message": message}, status)
