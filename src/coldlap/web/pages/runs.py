"""Runs and schedules, and one run while it goes and after."""

from fastapi import APIRouter, HTTPException, Request, Response

from coldlap.core.errors import ColdlapError, InputError
from coldlap.orchestrate.runs import MOST_LINES, list_runs, list_schedules, log_of
from coldlap.store.activity import answers_of, is_known_run, newest_runs
from coldlap.store.changes import find_comparison
from coldlap.store.choices import find_choice, newest_choices
from coldlap.store.profiles import find_profile
from coldlap.store.results import Selection, newest_results
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging
from coldlap.web.render import render
from coldlap.web.site import Here

router = APIRouter()

_RUNS_A_PAGE = 30
_CHOICES = 5


@router.get("/runs")
def runs_page(request: Request, site: Here, page: PageNumber = 1) -> Response:
    runs, schedules, problem, start = [], [], None, (page - 1) * _RUNS_A_PAGE
    try:
        runs = list_runs(site.home, _RUNS_A_PAGE + 1, start)
        schedules = list_schedules(site.home)
    except ColdlapError as error:
        problem = str(error)
    stored = newest_runs(site.db, _RUNS_A_PAGE + 1, start, without_prefect=not problem)
    return render(
        request,
        "runs.html",
        runs=runs[:_RUNS_A_PAGE],
        answers=answers_of(site.db, [run.id for run in runs]),
        stored=stored[:_RUNS_A_PAGE],
        choices=newest_choices(site.db, _CHOICES) if page == 1 else [],
        schedules=schedules,
        problem=problem,
        paging=Paging(page, max(len(runs), len(stored)) > _RUNS_A_PAGE),
    )


@router.get("/runs/{run}")
def run_page(request: Request, site: Here, run: str, log: bool = False) -> Response:
    """The log of a stored run is asked for afterwards, so a slow Prefect holds up no result."""
    found, no_log, hopeless = None, None, False
    is_stored = is_known_run(site.db, run)
    try:
        found = log_of(site.home, run) if log or not is_stored else None
    except ColdlapError as error:
        # A server that was only busy is asked again.
        no_log, hopeless = str(error), isinstance(error, InputError)
    if hopeless and not is_stored:
        raise HTTPException(404, f"There is no run {run!r} in the store. {no_log}")
    resumed = found and found.parameters.get("resume")
    # After the state, or a run that ends between the two would be shown without its results.
    results = newest_results(site.db, Selection(run=str(resumed or run)), PAGE_SIZE)
    return render(
        request,
        "run.html",
        run=run,
        log=found,
        no_log=no_log,
        settled=hopeless or (found and found.ended),
        most_lines=MOST_LINES,
        results=results,
        has_more=len(results) == PAGE_SIZE,
        choice=find_choice(site.db, run),
        profile=find_profile(site.db, run),
        comparison=find_comparison(site.db, run),
    )
