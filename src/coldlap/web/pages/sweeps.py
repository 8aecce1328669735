"""Sweeps: a list of them, and one as a plot over its parameter."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from coldlap.store.results import results_by_id
from coldlap.store.series import families
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging, offset_of
from coldlap.web.charts.sweep import sweep_figure
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.views.advice import warnings_of
from coldlap.web.views.parameters import obstacle
from coldlap.web.views.sweep import Asked, sweep_of

router = APIRouter()


@router.get("/sweeps")
def sweeps(request: Request, site: Here, page: PageNumber = 1) -> Response:
    listed = families(site.db, offset_of(page), PAGE_SIZE + 1)
    paging = Paging(page, len(listed) > PAGE_SIZE)
    return render(request, "sweeps.html", families=listed[:PAGE_SIZE], paging=paging)


@router.get("/sweeps/{series_id}")
def sweep_page(
    request: Request,
    site: Here,
    series_id: str,
    over: str = "",
    lines: str = "",
    metric: str = "",
    per: str = "",
    build: Literal["", "newest"] = "",
) -> Response:
    series = site.series(series_id)
    sweep = sweep_of(site.db, series, Asked(over, lines, metric, per, bool(build)))
    results = results_by_id(site.db, (cell.point.id for cell in sweep.cells if cell.point))
    return render(
        request,
        "sweep.html",
        series=series,
        sweep=sweep,
        chart=sweep_figure(sweep),
        obstacle=obstacle(site.lab, series),
        results=results,
        warnings=warnings_of(results.values()),
    )
