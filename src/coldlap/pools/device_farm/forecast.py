"""What `--dry-run` says about the cost of jobs. It makes no call to AWS."""

from collections.abc import Sequence

from coldlap.core.job import Job
from coldlap.core.words import counted
from coldlap.pools.device_farm.budget import expected_minutes, needed_minutes, split
from coldlap.pools.device_farm.settings import Settings


def forecast(pool: Settings, jobs: Sequence[Job], today_minutes: float) -> list[str]:
    budget, runs, minutes, needed = pool.budget, 0, 0.0, 0.0
    for job in (job for job in jobs if not job.skip):
        lap_minutes = budget.minutes_a_lap(language=job.export.model.is_language)
        parts = split([""] * job.sampling.min_laps, lap_minutes)
        needed = minutes + needed_minutes(parts, lap_minutes)
        runs, minutes = runs + len(parts), minutes + expected_minutes(parts, lap_minutes)
    price = f"US${minutes * budget.usd_per_minute:.2f} at US${budget.usd_per_minute:g} a minute"
    if pool.private or pool.unmetered:
        price = "paid for by subscription"
    left = budget.left_minutes(today_minutes)
    lines = [
        f"{pool.name}: about {minutes:.0f} device minutes in {counted(runs, 'Device Farm run')}, "
        f"{price}. The caps leave {left:.0f} minutes."
    ]
    if needed > left:
        lines.append(
            "That does not fit, so jobs would be refused. Raise budget in the pool's file."
        )
    return lines
