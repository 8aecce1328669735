"""A lab's deployments: the plan of each, how often it runs, and whether it fits its pools."""

import asyncio
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from coldlap.core.deployment import Deployment
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.finding import Finding
from coldlap.core.job import Job, Plan
from coldlap.core.pool import Pool
from coldlap.core.result import Result
from coldlap.core.words import DAY_S, counted, seconds_in, span
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.lab.request import request_of
from coldlap.lab.runtimes import runtime_on, took_the_installed_release
from coldlap.pools.kinds import driver_for
from coldlap.runners.layout import operators_of
from coldlap.runners.native import LANGUAGE_OPERATORS
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import now

_RUNS = 400
"""Enough of a daily schedule to see a whole year."""
HOW_TO_AGREE = (
    "add the line `pay_for_language_models: true` to the deployment's file, outside `parameters`, "
    "and run `coldlap up` again."
)
_TIGHT = 0.8
"""Past this share of a pool's time, a slow day or an on-demand run makes a schedule late."""


class Rhythm(NamedTuple):
    shortest_s: float
    longest_s: float
    """The gaps between runs, which differ for a schedule such as weekdays only."""
    runs_a_day: float
    """On its busiest day, or a fraction if it runs less often than daily."""


class _Scheduled(NamedTuple):
    deployment: str
    rhythm: Rhythm
    job: Job


def rhythm_of(lab: Lab, deployment: Deployment) -> Rhythm | None:
    if not (schedule := deployment.schedule):
        return None
    entry = lab.entries["deployments", deployment.name]
    try:
        ZoneInfo(schedule.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise entry.error(("schedule", "timezone"), "give a zone such as Europe/Berlin.") from None
    if schedule.every:
        every_s = seconds_in(schedule.every)
        return Rhythm(every_s, every_s, DAY_S / every_s)
    try:
        times = _next_times(schedule.cron or "", schedule.timezone)
    except ValueError:
        times = []
    if len(times) < 2:
        mend = 'Write five fields, like "0 3 * * *".'
        raise entry.error(("schedule", "cron"), f"Prefect finds no times in it. {mend}")
    gaps = [later - earlier for earlier, later in pairwise(times)]
    busiest = max(bisect_left(times, first + DAY_S) - at for at, first in enumerate(times))
    # Runs that come in bursts are far fewer than their shortest gap would say.
    runs_a_day = min(DAY_S / min(gaps), busiest if busiest < len(times) else math.inf)
    return Rhythm(min(gaps), max(gaps), runs_a_day)


def plan_of(lab: Lab, home: Home, deployment: Deployment) -> Plan | None:
    """What a run with no parameters measures. None for another flow, or with no default models."""
    if deployment.flow != "benchmark" or "models" not in deployment.parameters:
        return None
    entry = lab.entries["deployments", deployment.name]
    try:
        planned = plan(lab, home, request_of(**deployment.parameters), resolve=False)
    except InputError as error:
        raise entry.error(("parameters",), str(error)) from None
    if deployment.schedule and not deployment.pay_for_language_models:
        return skip_unagreed(lab, planned)
    return planned


def skip_unagreed(lab: Lab, planned: Plan) -> Plan:
    """Skips the paid jobs that need a wheel's language kernels, until a schedule's owner agrees.

    Earlier releases could not run these jobs, so a lab may list them and never have paid for them.
    """

    def checked(job: Job) -> Job:
        if job.skip or not job.pool.abilities.paid or not _needs_a_wheels_kernels(lab, job):
            return job
        why = f"{job.export.model.name} would spend device minutes on {job.pool.name}."
        return job.but(skip=f"{why} To let the schedule measure it, {HOW_TO_AGREE}")

    return planned.but(jobs=tuple(map(checked, planned.jobs)))


def missing_consent(deployment: Deployment, planned: Plan) -> list[str]:
    """Earlier labs have paid schedules that only their empty runtime kept from running."""
    if not deployment.schedule or "paused" in deployment.model_fields_set:
        return []
    return [
        f"The schedule would spend device minutes on {pool.name}. To turn it on, write "
        "`paused: false` in its file."
        for pool, jobs in planned.by_pool
        if pool.abilities.paid
        and any(took_the_installed_release(job, planned.request.runtime) for job in jobs)
    ]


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


@cache
def _next_times(cron: str, timezone: str) -> list[float]:
    """Asks the class that will schedule it, since cron libraries read one text differently."""
    from prefect.server.schemas.schedules import CronSchedule

    dates = asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(_RUNS))
    return [date.timestamp() for date in dates]


def _needs_a_wheels_kernels(lab: Lab, job: Job) -> bool:
    if not runtime_on(lab, job.pool, job.runtime).from_wheel:
        return False
    file, config = job.export.model.source.pte, job.export.lowering
    operators = operators_of(file) if file else config.operators if config else ()
    return any(name.startswith(LANGUAGE_OPERATORS) for name in operators)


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
        f"The scheduled jobs on {pool} ({names}) take {span(sum(s for _, s in known))} with "
        f"cooling, which is {share:.0%} of the time of {counted(devices, 'device')}."
    )
    if share > _TIGHT:
        verdict = "They do not fit" if share > 1 else "They barely fit"
        detail = f"{needs} {verdict}: run them less often, measure less, or add a device."
        return Finding(subject=subject, status="problem" if share > 1 else "warning", detail=detail)
    if unknown := len(jobs) - len(known):
        detail = (
            f"coldlap cannot tell yet whether the schedules fit {pool} ({names}), because "
            f"{counted(unknown, 'job')} never ran. It will know after their first run."
        )
        return Finding(subject=subject, status="warning", detail=detail)
    return Finding(subject=subject, status="ok", detail=f"{needs} They fit.")
