"""Fills a page's template, and serves the files that pages load."""

from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse

from coldlap.orchestrate.environment import lasting_api, ui_of
from coldlap.store.series import has_simulated
from coldlap.web.asked import found
from coldlap.web.site import site_of
from coldlap.web.wording import address, templates

router = APIRouter()

_PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
_FILES = {file.name: file for file in (*(Path(__file__).parent / "static").iterdir(), _PLOTLY)}


@router.get("/static/{name}")
def static(name: str) -> FileResponse:
    file = found(_FILES.get(name), "file", name)
    return FileResponse(file, headers={"Cache-Control": "private, max-age=31536000, immutable"})


@router.get("/health")
async def health() -> bool:
    return True


def render(request: Request, template: str, **values: object) -> HTMLResponse:
    site = site_of(request)
    api = lasting_api(site.home)
    frame = {"simulated": has_simulated(site.db), "prefect": api and ui_of(api)}
    return filled(request, template, frame | values)


def filled(
    request: Request, template: str, values: Mapping[str, object], status: int = 200
) -> HTMLResponse:
    """Fills a template and reads nothing, so it can tell of a store that has failed."""
    path, query = request.url.path, dict(request.query_params)

    def here(**changes: object) -> str:
        """This address with other filters, from its first page unless another is named."""
        return address(*path.split("/")[1:], **query | {"page": None} | changes)

    page = templates.get_template(template)
    text = page.render(values, path=path, query=query, here=here, asset=_asset)
    return HTMLResponse(text, status, {"Cache-Control": "no-cache"})


def _asset(name: str) -> str:
    """An address that changes with the file, so that a browser may keep it for good."""
    return f"/static/{name}?v={_FILES[name].stat().st_mtime_ns:x}"
