"""How long a plan would wait for its devices, and what it would cost."""

from typing import NamedTuple

from coldlap.core.job import Plan, PlannedJob
from coldlap.core.pool import Pool
from coldlap.core.words import counted, span
from coldlap.pools.kinds import driver_for
from coldlap.store.home import Home
from coldlap.web.views.farm import Farm


class PoolOutlook(NamedTuple):
    pool: str
    wait: str
    time: str
    cost: list[str]
    """Empty for a pool that costs nothing."""


def outlook(home: Home, farm: Farm, plan: Plan, jobs: tuple[PlannedJob, ...]) -> list[PoolOutlook]:
    cost = costs(home, plan)
    return [
        PoolOutlook(
            pool.name,
            _wait(farm, pool),
            _time([job.expected_s for job in jobs if job.pool == pool.name and not job.skip]),
            cost.get(pool.name, []),
        )
        for pool, _ in plan.by_pool
    ]


def costs(home: Home, plan: Plan) -> dict[str, list[str]]:
    """For each pool whose devices are paid for."""
    return {
        pool.name: driver_for(pool, home).forecast(jobs) or [f"{pool.name} is paid for."]
        for pool, jobs in plan.by_pool
        if pool.abilities.paid
    }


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


def _time(expected_s: list[float | None]) -> str:
    known = [seconds for seconds in expected_s if seconds is not None]
    if not known:
        return "Unknown: none of its jobs has run before."
    rest = len(expected_s) - len(known)
    more = f", and {counted(rest, 'job')} that never ran" if rest else ""
    return f"About {span(sum(known))} of device time{more}."
