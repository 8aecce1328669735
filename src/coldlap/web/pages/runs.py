"""A run, while it goes and after."""

from fastapi import APIRouter, Request, Response

from coldlap.core.errors import ColdlapError, InputError
from coldlap.orchestrate.logs import MOST_LINES, log_of
from coldlap.store.browse import Selection, newest_results
from coldlap.store.verdicts import find_comparison
from coldlap.web.asked import PAGE_SIZE
from coldlap.web.render import render
from coldlap.web.site import Here

router = APIRouter()


@router.get("/runs/{run}")
def run_page(request: Request, site: Here, run: str, log: bool = False) -> Response:
    """Pages ask for the log afterwards, so that a slow Prefect server holds none of them up."""
    found, no_log, hopeless = None, None, False
    try:
        found = log_of(site.home, run) if log else None
    except ColdlapError as error:
        # A server that was only busy is asked again.
        no_log, hopeless = str(error), isinstance(error, InputError)
    # After the state, or a run that ends between the two would be shown without its results.
    results = newest_results(site.db, Selection(run=run), PAGE_SIZE)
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
        comparison=find_comparison(site.db, run),
    )
