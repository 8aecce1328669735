"""The dashboard's own files, and plotly.js out of the installed plotly package."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from coldlap.web.asked import found

router = APIRouter()


def _plotly() -> Path:
    spec = find_spec("plotly")
    assert spec
    assert spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


_FILES = {file.name: file for file in (*(Path(__file__).parent / "static").iterdir(), _plotly())}


def asset(name: str) -> str:
    """The address changes with the file, so a browser may keep it for good."""
    return f"/static/{name}?v={_FILES[name].stat().st_mtime_ns:x}"


@router.get("/static/{name}")
def static(name: str) -> FileResponse:
    file = found(_FILES.get(name), "file", name)
    return FileResponse(file, headers={"Cache-Control": "private, max-age=31536000, immutable"})


@router.get("/health")
async def health() -> bool:
    return True
