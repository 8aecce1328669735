"""What comes before a run: refuse what cannot work, and start what is slow to start."""

from contextvars import ContextVar

from coldlap.core.errors import InputError
from coldlap.core.job import Plan, Request
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.lab.runtimes import missing_runtimes
from coldlap.pools.kinds import driver_for
from coldlap.store.home import Home

_planned: ContextVar[Plan | None] = ContextVar("planned", default=None)


def prepare(lab: Lab, home: Home, request: Request) -> None:
    planned = plan(lab, home, request, resolve=False)
    home.require_addresses()
    if missing := missing_runtimes(lab, planned.jobs):
        raise InputError(f"{missing[0]} {lab.whereabouts}")
    for pool, jobs in planned.by_pool:
        driver_for(pool, home).start_early(lab.runtime(jobs[0].runtime))
    _planned.set(planned)


def take_plan(lab: Lab, home: Home, request: Request) -> Plan:
    """The plan that `prepare` has just made, unless there is none or a flow changed the request."""
    planned = _planned.get()
    _planned.set(None)
    if planned and planned.request == request:
        return planned
    return plan(lab, home, request, resolve=False)
