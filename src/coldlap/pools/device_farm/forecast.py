"""What jobs and schedules would cost. It makes no call to AWS."""

from collections.abc import Sequence

from coldlap.core.finding import Finding
from coldlap.core.job import Job
from coldlap.core.words import counted
from coldlap.pools.device_farm.budget import Cap, expected_minutes, needed_minutes, split
from coldlap.pools.device_farm.settings import Settings


def forecast(pool: Settings, jobs: Sequence[Job], cap: Cap) -> list[str]:
    runs, minutes, needed = 0, 0.0, 0.0
    for parts, lap_minutes in (_runs_of(pool, job) for job in jobs if not job.skip):
        needed = minutes + needed_minutes(parts, lap_minutes)
        runs, minutes = runs + len(parts), minutes + expected_minutes(parts, lap_minutes)
    left = cap.left_minutes
    lines = [
        f"{pool.name}: about {minutes:.0f} device minutes in {counted(runs, 'Device Farm run')}, "
        f"{_price(pool, minutes)}. The caps leave {left:.0f} minutes. "
        "A run that hangs takes about twice its estimate."
    ]
    if needed > left:
        lines.append(f"That does not fit, so jobs would be refused. Raise {cap.setting}.")
    return lines


def daily_cost(pool: Settings, jobs: Sequence[tuple[Job, float]]) -> Finding:
    minutes = sum(times * expected_minutes(*_runs_of(pool, job)) for job, times in jobs)
    subject, cap = f"cost of the schedules on {pool.name}", pool.budget.minutes_per_day
    detail = f"Up to about {minutes:.0f} device minutes a day, {_price(pool, minutes)}."
    if minutes <= cap:
        return Finding(subject=subject, status="ok", detail=detail)
    mend = f"Past {cap:g}, jobs are refused: run less often, or raise budget.minutes_per_day."
    return Finding(subject=subject, status="warning", detail=f"{detail} {mend}")


def _runs_of(pool: Settings, job: Job) -> tuple[list[int], float]:
    """The laps of each of its Device Farm runs, and the minutes of a lap."""
    lap_minutes = pool.budget.minutes_a_lap(language=job.export.model.is_language)
    return split(job.sampling.min_laps, lap_minutes), lap_minutes


def _price(pool: Settings, minutes: float) -> str:
    if not pool.metered:
        return "paid for by subscription"
    rate = pool.budget.usd_per_minute
    return f"US${minutes * rate:.2f} at US${rate:g} a minute"
