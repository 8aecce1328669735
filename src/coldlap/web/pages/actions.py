"""All that the dashboard can do besides reading. Each is a POST, from a form of its own."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse

from coldlap.orchestrate.trigger import start
from coldlap.steps.changes import acknowledge, undo_acknowledgement
from coldlap.steps.sides import SideOptions, plan_side
from coldlap.system.origins import credentials
from coldlap.web.site import Here, Site
from coldlap.web.views.parameters import COMPARE, ON_DEMAND, in_pairs, measuring_all
from coldlap.web.wording import address

router = APIRouter(prefix="/actions")

Field = Annotated[str, Form()]


@router.post("/measure")
def measure_again(site: Here, series: Annotated[list[str], Form()]) -> Response:
    runs = measuring_all(site.lab, list(map(site.series, series)))
    pages = [_start(site, ON_DEMAND, parameters) for parameters in runs]
    return pages[0]


@router.post("/compare")
def compare(site: Here, a: Field, b: Field, pool: Field) -> Response:
    # A misspelt side is told at once, and not by a run that fails.
    for side in (a, b):
        plan_side(site.lab, site.home, side, SideOptions(pool=pool), resolve=False)
    return _start(site, COMPARE, {"a": a.strip(), "b": b.strip(), "pool": pool})


@router.post("/compare-series")
def compare_series(site: Here, a: Field, b: Field) -> Response:
    return _start(site, COMPARE, in_pairs(site.lab, site.series(a), site.series(b)))


@router.post("/acknowledge")
def acknowledge_change(
    site: Here, change: Field, by: Field = "", note: Field = "", undo: Field = ""
) -> Response:
    if undo:
        undo_acknowledgement(site.home, site.change(change).id)
    else:
        name = by.strip()[:100] or (credentials() or "").partition(":")[0]
        acknowledge(site.home, site.change(change), name, note.strip()[:1000])
    return RedirectResponse(address("changes", change), 303)


def _start(site: Site, deployment: str, parameters: Mapping[str, object]) -> Response:
    started = start(site.home, site.lab, deployment, parameters)
    return RedirectResponse(address("runs", started.id), 303)
