"""Runs and schedules, one run while it goes and after, and the answer of any experiment."""

from fastapi import APIRouter, HTTPException, Request, Response

from coldlap.core.errors import ColdlapError, InputError
from coldlap.experiments.profile.answer import Profile
from coldlap.orchestrate.runs import MOST_LINES, list_runs, list_schedules, log_of
from coldlap.output.blocks import Bars, Block, Chart, Heading, Table
from coldlap.store.activity import is_known_run, newest_runs
from coldlap.store.answers import find_answer, titles
from coldlap.store.results import Selection, newest_results
from coldlap.system.clock import now
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging
from coldlap.web.render import render
from coldlap.web.site import Here

router = APIRouter()

_A_PAGE = 30
_LATEST_ANSWERS = 10


@router.get("/runs")
def runs_page(request: Request, site: Here, page: PageNumber = 1) -> Response:
    runs, schedules, problem, start = [], [], None, (page - 1) * _A_PAGE
    try:
        runs = list_runs(site.home, _A_PAGE + 1, start)
        schedules = list_schedules(site.home)
    except ColdlapError as error:
        problem = str(error)
    stored = newest_runs(site.db, _A_PAGE + 1, start, without_prefect=not problem)
    answers = titles(site.db, ids=[*(run.id for run in runs), *(run.id for run in stored)])
    later = [run for run in runs if run.started_at > now()]
    due = [run for run in runs if run not in later]
    return render(
        request,
        "runs.html",
        runs=[*later, *due[:_A_PAGE]],
        stored=stored[:_A_PAGE],
        answers={each.id: each for each in answers},
        latest=titles(site.db, limit=_LATEST_ANSWERS) if page == 1 else [],
        labels={name: each.label for name, each in site.experiments.items()},
        schedules=schedules,
        problem=problem,
        paging=Paging(page, max(len(due), len(stored)) > _A_PAGE),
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
    filed_as = str((found and found.parameters.get("resume")) or run)
    # After the state, or a run that ends between the two would be shown without its results.
    results = newest_results(site.db, Selection(run=filed_as), PAGE_SIZE)
    has_answer = bool(titles(site.db, ids=[filed_as], experiments=list(site.experiments)))
    experiment, answer = site.answer(filed_as) if has_answer else (None, None)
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
        experiment=experiment,
        answer=answer,
        blocks=experiment and filter(_is_brief, experiment.blocks(answer)),
    )


@router.get("/answers/{answer_id}")
@router.get("/comparisons/{answer_id}")
@router.get("/choices/{answer_id}")
@router.get("/profiles/{answer_id}")
def answer_page(request: Request, site: Here, answer_id: str) -> Response:
    experiment, answer = site.answer(answer_id)
    return render(request, "answer.html", experiment=experiment, answer=answer)


@router.get("/profiles")
def profiles_page(request: Request, site: Here, page: PageNumber = 1) -> Response:
    start = (page - 1) * _A_PAGE
    listed = titles(site.db, experiments=[Profile.experiment], limit=_A_PAGE + 1, offset=start)
    profiles = [find_answer(site.db, Profile, each.id) for each in listed[:_A_PAGE]]
    paging = Paging(page, len(listed) > _A_PAGE)
    return render(request, "profiles.html", profiles=profiles, paging=paging)


def _is_brief(block: Block) -> bool:
    return (
        not block.is_long if isinstance(block, Table) else type(block) not in (Heading, Chart, Bars)
    )
