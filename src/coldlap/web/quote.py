"""What a request would measure, how long it would wait and what it would cost, and starting it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.job import Job, Preview, by_pool
from coldlap.core.pool import Pool
from coldlap.core.request import BaseRequest
from coldlap.core.words import counted, span
from coldlap.experiments.base import Planner
from coldlap.experiments.frame import AnyExperiment, bookings_of, checked_plan, preview_of
from coldlap.orchestrate.environment import running_up
from coldlap.orchestrate.trigger import start_flow
from coldlap.pools.kinds import driver_for
from coldlap.runtimes.builds import commit_of
from coldlap.store.home import Home
from coldlap.web.asked import name_in
from coldlap.web.farm import Farm, farm_now
from coldlap.web.render import render
from coldlap.web.site import Site, site_of
from coldlap.web.wording import address

T = TypeVar("T")

PATIENCE_S = 30


class Quote(NamedTuple):
    experiment: AnyExperiment
    request: BaseRequest
    preview: Preview
    pools: list[Pool]
    costs: dict[str, list[str]]
    """For each pool whose devices are paid for."""
    is_checked: bool
    """False while a runtime's repository is busy. The run then refuses a wrong ref itself."""


class Outlook(NamedTuple):
    pool: str
    wait: str
    time: str
    cost: list[str]


def quote(site: Site, experiment: AnyExperiment, request: BaseRequest) -> Quote:
    """Plans the request as its flow will. Raises `InputError` if it cannot be started."""
    planner = Planner(site.lab, site.home)
    checked = _if_soon(partial(checked_plan, experiment, planner, request))
    if not (groups := checked or _if_soon(partial(experiment.plan, planner, request))):
        raise InputError("The runtime's repository is busy. Try again when its build has ended.")
    _require_a_place(site.home, request, [job for each in groups for job in each.jobs.values()])
    booked = by_pool(bookings_of(groups))
    costs = {
        pool.name: driver_for(pool, site.home).forecast(jobs) or [f"{pool.name} is paid for."]
        for pool, jobs in booked
        if pool.abilities.paid
    }
    pools = [pool for pool, _ in booked]
    return Quote(experiment, request, preview_of(planner, groups), pools, costs, bool(checked))


def start_runs(
    request: Request, form: FormData, quotes: Sequence[Quote], back: str = ""
) -> Response:
    """Starts the very requests that were quoted, after asking if they would spend money.

    `back` is where a no leads. By default it is the page that the button was on.
    """
    site, ids = site_of(request), []
    lines = [line for each in quotes for cost in each.costs.values() for line in cost]
    if lines and form.get("spend") != "yes":
        came_from = urlsplit(request.headers.get("referer", ""))
        back = back or f"/{came_from.path.lstrip('/')}?{came_from.query}"
        return render(request, "spend.html", lines=lines, fields=form.multi_items(), back=back)
    by = name_in(form) or "the dashboard"
    for each in quotes:
        parameters = each.request.model_dump(mode="json", exclude_unset=True)
        ids.append(start_flow(site.home, site.lab, each.experiment.name, parameters, by).id)
    return RedirectResponse(address("runs", *ids) if len(ids) == 1 else "/runs", 303)


def outlook(site: Site, quoted: Quote) -> Iterator[Outlook]:
    farm = farm_now(site)
    for pool in quoted.pools:
        jobs = (job for job in quoted.preview.jobs if job.pool == pool.name and not job.skip)
        time = _device_time([job.expected_s for job in jobs])
        yield Outlook(pool.name, _wait(farm, pool), time, quoted.costs.get(pool.name, []))


def commits_in(site: Site, quoted: Quote) -> dict[str, str | None]:
    """The commit that each runtime with a ref stands for now, or None if that is not known."""
    found = dict.fromkeys(job.runtime for job in quoted.preview.jobs if "#" in job.runtime)
    for name in found if quoted.is_checked else ():
        with suppress(ColdlapError):
            found[name] = _if_soon(partial(commit_of, site.lab.runtime(name), site.home))
    return found


def _if_soon(work: Callable[[], T]) -> T | None:
    """Returns None if it takes long, as it does while a build has the runtime's clone locked."""
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    # An executor's thread would keep the dashboard from stopping.
    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(PATIENCE_S)
    except TimeoutError:
        return None


def _require_a_place(home: Home, request: BaseRequest, jobs: Sequence[Job]) -> None:
    if not (pools := [pool.name for pool, _ in by_pool(jobs)]):
        raise InputError(f"Every job would be skipped. {jobs[0].skip}")
    if "upload:" in str(request.parameters) and not (home.programs_url or home.db.is_sqlite):
        here = up.pools if (up := running_up(home)) else ()
        if elsewhere := [name for name in pools if name not in here]:
            raise InputError(
                f"{elsewhere[0]} is served by another machine, which the upload cannot reach. "
                "Set COLDLAP_PROGRAMS_URL to the same place on both."
            )


def _wait(farm: Farm, pool: Pool) -> str:
    units = [unit for unit in farm.units if unit.pool == pool.name]
    ids, states = {unit.id for unit in units}, {unit.state for unit in units}
    if ahead := sum(not w.scheduled and not ids.isdisjoint(w.devices) for w in farm.waiting):
        return f"Behind {counted(ahead, 'job')} in the queue."
    if "ready" in states:
        return "None: a device is ready."
    if due := [unit.ready_in_s for unit in units if unit.ready_in_s is not None]:
        return f"About {span(min(due))}, until a device has cooled."
    if states & {"leased", "cooling"}:
        return "Until a device that is busy or warm is ready."
    if pool.abilities.paid:
        return "Until the service has a device free."
    return "Unknown: no device of this pool has been seen ready."


def _device_time(expected_s: list[float | None]) -> str:
    known = [seconds for seconds in expected_s if seconds is not None]
    if not known:
        return "Unknown: none of its jobs has run before."
    rest = len(expected_s) - len(known)
    more = f", and {counted(rest, 'job')} that never ran" if rest else ""
    return f"About {span(sum(known))}{more}."
