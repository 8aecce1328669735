"""Results: a list of them, and one in full."""

import shlex

from fastapi import APIRouter, Request, Response

from coldlap.store import series as catalog
from coldlap.store.results import newest_results
from coldlap.store.runs import url_of
from coldlap.web.asked import PAGE_SIZE, Selected
from coldlap.web.charts.laps import MOST_SAMPLES, lap_figure
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.views.advice import next_step
from coldlap.web.views.parameters import obstacle

router = APIRouter()


@router.get("/results")
def results(request: Request, site: Here, wanted: Selected, after: str = "") -> Response:
    listed = newest_results(site.db, wanted, PAGE_SIZE + 1, after)
    return render(
        request,
        "results.html",
        results=listed[:PAGE_SIZE],
        has_more=len(listed) > PAGE_SIZE,
        pools=catalog.names_of(site.db, "pool"),
        models=catalog.names_of(site.db, "model"),
    )


@router.get("/results/{result_id}")
def result_page(request: Request, site: Here, result_id: str, axis: str = "") -> Response:
    result = site.result(result_id)
    return render(
        request,
        "result.html",
        result=result,
        chart=result.laps and lap_figure(result.laps, by_clock=axis == "clock"),
        thinned=any(len(lap.samples_ms) > MOST_SAMPLES // len(result.laps) for lap in result.laps),
        run_url=url_of(site.db, result.run),
        command=result.program and result.build and shlex.join(["coldlap", "reproduce", result.id]),
        next_step=next_step(result),
        obstacle=obstacle(site.lab, result),
    )
