"""Whether the schedules fit their pools, from how long their jobs have taken."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from statistics import median
from typing import NamedTuple

from coldlap.core.deployment import Deployment
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.finding import Finding
from coldlap.core.job import Job
from coldlap.core.pool import Pool
from coldlap.core.result import Result
from coldlap.core.words import counted, span
from coldlap.lab.lab import Lab
from coldlap.lab.schedules import Rhythm, plan_of, rhythm_of
from coldlap.pools.kinds import driver_for
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import now

_TIGHT = 0.8
"""Past this share of a pool's time, a slow day or an on-demand run makes a schedule late."""


class _Scheduled(NamedTuple):
    deployment: str
    rhythm: Rhythm
    job: Job


def series_of(job: Job) -> str:
    return Result.of(job, "skipped", now()).series


def expected_s(home: Home, job: Job) -> float | None:
    """The wait for a cool device and the laps, as the median of its last five results."""
    recent = iter_results(home.db, series_id=series_of(job), status="measured", limit=5, laps=False)
    times = [each.held_s + (each.waited_s or 0) for each in recent if each.held_s is not None]
    return median(times) if times else None


def capacity_of(pool: Pool, home: Home) -> int:
    try:
        return max(driver_for(pool, home).capacity(), 1)
    except ColdlapError:
        return 1  # Whatever uses the pool will meet the same error, and report it.


def schedule_fit(lab: Lab, home: Home, pools: Collection[str] | None = None) -> Iterator[Finding]:
    """Findings for each of these pools that a schedule uses."""
    for name, load in _loads(lab, home, lab.deployments.values()).items():
        if pools is None or name in pools:
            jobs = [
                (each.deployment, each.rhythm.shortest_s, expected_s(home, each.job))
                for each in load
            ]
            measured = any(seconds is not None for _, _, seconds in jobs)
            if cost := _cost(home, load):
                yield cost
            if measured or (pools is not None and not cost):
                yield _judged(name, jobs, capacity_of(lab.pool(name), home) if measured else 1)


def schedule_costs(lab: Lab, home: Home, deployments: Iterable[Deployment]) -> list[Finding]:
    """What these deployments will spend, for each pool that is paid for."""
    costs = (_cost(home, load) for load in _loads(lab, home, deployments).values())
    return list(filter(None, costs))


def _loads(lab: Lab, home: Home, deployments: Iterable[Deployment]) -> dict[str, list[_Scheduled]]:
    loads: dict[str, list[_Scheduled]] = defaultdict(list)
    for deployment in deployments:
        # A deployment that cannot be planned adds no load. `up` and `doctor` report it.
        with suppress(InputError):
            rhythm = rhythm_of(lab, deployment)
            if rhythm and not deployment.paused and (planned := plan_of(lab, home, deployment)):
                for pool, jobs in planned.by_pool:
                    loads[pool.name] += [_Scheduled(deployment.name, rhythm, j) for j in jobs]
    return loads


def _cost(home: Home, load: list[_Scheduled]) -> Finding | None:
    daily = [(each.job, each.rhythm.runs_a_day) for each in load]
    return driver_for(load[0].job.pool, home).daily_cost(daily)


def _judged(pool: str, jobs: list[tuple[str, float, float | None]], devices: int) -> Finding:
    subject, names = f"schedules on {pool}", ", ".join(dict.fromkeys(name for name, _, _ in jobs))
    known = [(every_s, seconds) for _, every_s, seconds in jobs if seconds is not None]
    # One job cannot be spread over several devices.
    shares = [seconds / every_s for every_s, seconds in known]
    share = max([sum(shares) / devices, *shares])
    needs = (
        f"In {names}, {span(sum(seconds for _, seconds in known))} of laps and cooling take "
        f"{share:.0%} of the time of {counted(devices, 'device')}"
    )
    if share > _TIGHT:
        verdict = "They do not fit" if share > 1 else "They barely fit"
        detail = f"{needs}. {verdict}: run them less often, measure less, or add a device."
        return Finding(subject=subject, status="problem" if share > 1 else "warning", detail=detail)
    if unknown := len(jobs) - len(known):
        detail = f"In {names}, {unknown} of {counted(len(jobs), 'job')} never ran."
        return Finding(
            subject=subject, status="warning", detail=f"{detail} Run each once to learn its time."
        )
    return Finding(subject=subject, status="ok", detail=f"{needs}. They fit.")
