"""The API's OpenAPI description, as a page."""

from typing import Any

from fastapi import APIRouter, Request, Response

from coldlap.web.render import render

router = APIRouter()


@router.get("/api")
def reference(request: Request) -> Response:
    return render(request, "reference.html", spec=request.app.openapi(), type_of=_type_of)


def _type_of(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "enum" in schema:
        return " | ".join(f'"{each}"' for each in schema["enum"])
    if "anyOf" in schema:
        return " | ".join(map(_type_of, schema["anyOf"]))
    if "items" in schema:
        return f"[{_type_of(schema['items'])}]"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"{{name: {_type_of(values)}}}"
    return str(schema.get("type", "any"))
