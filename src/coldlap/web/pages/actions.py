"""The buttons of the pages. Each is a POST, from a form of its own."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from coldlap.orchestrate.runs import cancel
from coldlap.store.changes import acknowledge, undo_acknowledgement
from coldlap.web.asked import Posted
from coldlap.web.measure.kinds import COMPARE, RUN
from coldlap.web.measure.starting import name_in, start_runs
from coldlap.web.site import Here
from coldlap.web.views.parameters import in_pairs, measuring_all
from coldlap.web.wording import address

router = APIRouter(prefix="/actions")

Field = Annotated[str, Form()]


@router.post("/measure")
def measure_again(
    request: Request, site: Here, form: Posted, series: Annotated[list[str], Form()]
) -> Response:
    return start_runs(request, form, RUN, measuring_all(site.lab, list(map(site.series, series))))


@router.post("/compare")
def compare(request: Request, form: Posted, a: Field, b: Field, pool: Field) -> Response:
    return start_runs(request, form, COMPARE, [{"a": a.strip(), "b": b.strip(), "pool": pool}])


@router.post("/compare-series")
def compare_series(request: Request, site: Here, form: Posted, a: Field, b: Field) -> Response:
    return start_runs(request, form, COMPARE, [in_pairs(site.lab, site.series(a), site.series(b))])


@router.post("/cancel")
def cancel_run(site: Here, run: Field) -> Response:
    cancel(site.home, run)
    return RedirectResponse(address("runs", run), 303)


@router.post("/acknowledge")
def acknowledge_change(
    site: Here, form: Posted, change: Field, note: Field = "", undo: Field = ""
) -> Response:
    if undo:
        undo_acknowledgement(site.home, site.change(change).id)
    else:
        acknowledge(site.home, site.change(change), name_in(form), note.strip()[:1000])
    return RedirectResponse(address("changes", change), 303)
