"""Device minutes: the caps on them, the split of laps into runs, and what jobs would cost."""

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import NonNegativeFloat, TypeAdapter, ValidationError
from sqlalchemy import Connection

from coldlap.core.errors import InputError, LastingError
from coldlap.core.finding import Finding
from coldlap.core.job import Job
from coldlap.core.words import counted
from coldlap.pools.device_farm.settings import (
    LEAST_TIMEOUT_MINUTES,
    MOST_TIMEOUT_MINUTES,
    ROOM_MINUTES,
    SETUP_MINUTES,
    Settings,
)
from coldlap.store import farm as ledger

PROJECT_CAP_VARIABLE = "COLDLAP_FARM_MINUTES_PER_DAY"


class OverBudgetError(LastingError):
    """A run was not scheduled, because it could pass a cap."""


class Cap(NamedTuple):
    setting: str
    minutes: float
    used_minutes: float

    @property
    def left_minutes(self) -> float:
        return max(self.minutes - self.used_minutes, 0)


def caps_of(
    pool: Settings, connection: Connection, run: str | None = None, project: str | None = None
) -> list[Cap]:
    """Returns the pool's caps. Without the project's ARN, the minutes of all projects count."""
    run_minutes, day_minutes = ledger.spent(connection, pool.name, run)
    caps = [
        Cap("budget.minutes_per_run", pool.budget.minutes_per_run, run_minutes),
        Cap("budget.minutes_per_day", pool.budget.minutes_per_day, day_minutes),
    ]
    if pool.metered and (minutes := project_cap()) is not None:
        caps.append(Cap(PROJECT_CAP_VARIABLE, minutes, ledger.metered_today(connection, project)))
    return caps


def project_cap() -> float | None:
    """The metered minutes that all the pools of a project may take together in a day."""
    text = os.environ.get(PROJECT_CAP_VARIABLE, "").strip()
    try:
        return TypeAdapter(NonNegativeFloat).validate_python(text) if text else None
    except ValidationError:
        raise InputError(
            f"{PROJECT_CAP_VARIABLE} is {text!r}. Give a number of minutes, such as 300."
        ) from None


def tightest(caps: Sequence[Cap]) -> Cap:
    return min(caps, key=lambda cap: cap.left_minutes)


def timeout_within(caps: Sequence[Cap], parts: Sequence[int], lap_minutes: float) -> int:
    """Returns the first run's timeout, if all the runs fit the caps. `parts` gives their laps.

    It is twice the estimate, or less where a run that hangs would otherwise pass a cap.
    """
    cap, needed = tightest(caps), needed_minutes(parts, lap_minutes)
    if needed > cap.left_minutes:
        raise OverBudgetError(
            f"Nothing was scheduled: {sum(parts)} laps need up to {needed} device minutes, and "
            f"{cap.used_minutes:.0f} of the {cap.minutes:g} in {cap.setting} are used or booked. "
            "Raise that cap, or ask for fewer jobs or laps."
        )
    generous = 2 * _least_timeout(parts[0], lap_minutes) - SETUP_MINUTES
    return min(generous, MOST_TIMEOUT_MINUTES, math.floor(cap.left_minutes) - SETUP_MINUTES)


def split(laps: int, lap_minutes: float, round_laps: int = 1) -> list[int]:
    """Returns the laps of each run. Runs end between rounds, so that a pair shares a phone."""
    most = math.floor(ROOM_MINUTES / lap_minutes)
    if most < round_laps:
        raise OverBudgetError(
            f"Nothing was scheduled: {round_laps} laps that have to share a phone do not fit in "
            f"one run of {MOST_TIMEOUT_MINUTES} minutes. Compare fewer programs at once."
        )
    most -= most % round_laps
    return [min(most, laps - first) for first in range(0, laps, most)]


def expected_minutes(parts: Sequence[int], lap_minutes: float) -> float:
    return len(parts) * SETUP_MINUTES + sum(parts) * lap_minutes


def needed_minutes(parts: Sequence[int], lap_minutes: float) -> int:
    """The least that the caps must have left for these runs."""
    return sum(_least_timeout(laps, lap_minutes) + SETUP_MINUTES for laps in parts)


def forecast(pool: Settings, jobs: Sequence[Job], cap: Cap) -> list[str]:
    """Says what these jobs would cost, and whether they fit. It makes no call to AWS."""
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


def _least_timeout(laps: int, lap_minutes: float) -> int:
    return max(math.ceil(expected_minutes([laps], lap_minutes)), LEAST_TIMEOUT_MINUTES)


def _runs_of(pool: Settings, job: Job) -> tuple[list[int], float]:
    """The laps of each of its Device Farm runs, and the minutes of a lap."""
    lap_minutes = pool.budget.minutes_a_lap(language=job.export.model.is_language)
    return split(job.sampling.min_laps, lap_minutes, job.sides), lap_minutes


def _price(pool: Settings, minutes: float) -> str:
    if not pool.metered:
        return "paid for by subscription"
    rate = pool.budget.usd_per_minute
    return f"US${minutes * rate:.2f} at US${rate:g} a minute"
