"""Results: a list of them, and one in full with what to do about it."""

import shlex

from fastapi import APIRouter, Request, Response

from coldlap.core.result import Result
from coldlap.store import series as catalog
from coldlap.store.results import newest_results
from coldlap.store.runs import url_of
from coldlap.web.actions import obstacle
from coldlap.web.asked import PAGE_SIZE, Selected
from coldlap.web.charts.laps import MOST_SAMPLES, lap_figure
from coldlap.web.render import render
from coldlap.web.site import Here

router = APIRouter()


@router.get("/results")
def results_page(request: Request, site: Here, wanted: Selected, after: str = "") -> Response:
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


def next_step(result: Result) -> str | None:
    if result.trusted:
        return None
    if not result.build and not result.fault and result.status != "skipped":
        return "Its source reported it so. Fix it there, and import the file again."
    resume = f"`coldlap run --resume {result.run}`"
    if result.status == "skipped":
        return f"Choose a pool that can run it. If its run was cancelled, {resume} resumes it."
    if result.fault == "program":
        return (
            "Measuring again will fail in the same way. Fix the model, its config or the runtime, "
            "starting from the reason above and the log below."
        )
    doctor = f"`coldlap doctor --pool {result.pool}`"
    if result.status == "failed":
        return f"Check the pool with {doctor}. Then {resume} measures what the run lacks."
    if any(lap.marks for lap in result.laps):
        return (
            f"Let the device cool and rest, check it with {doctor}, and measure again. If its laps "
            "are marked every time, use fewer threads or change the limits in the pool's file."
        )
    return "Measure again on a quiet device, with more laps or with `--laps` left out."
