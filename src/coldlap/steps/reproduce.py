"""`reproduce`: measures a stored result again, and says what was not as it was then."""

import uuid
from typing import Any

from coldlap.core.base import Record
from coldlap.core.change import Difference
from coldlap.core.errors import InputError
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim
from coldlap.core.metric import Estimate
from coldlap.core.result import Result
from coldlap.lab.lab import Lab
from coldlap.pools.base import Driver
from coldlap.pools.kinds import driver_for
from coldlap.steps.paired import require_held
from coldlap.steps.sides import stored_side
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.system.clock import now
from coldlap.verdicts.differences import differences
from coldlap.verdicts.figures import RERUNS, summed_up


class Agreement(Record):
    metric: str
    then: Estimate
    now: Estimate
    ratio: float
    agrees: bool | None
    """Whether the two intervals overlap. None where one is unknown."""


class Reproduction(Record):
    original: Result
    result: Result
    metrics: tuple[Agreement, ...]
    differences: tuple[Difference, ...]


def reproduce(lab: Lab, home: Home, result_id: str, pool: str | None = None) -> Reproduction:
    """On the same unit, if it is there. A program that fails raises `ProgramError`.

    The new result is not stored: an old runtime measured today would be a step in its series.
    """
    original = get_result(home.db, result_id)
    workload = stored_side(lab, home, original).workload
    driver = driver_for(lab.pool(pool or original.pool), home)
    if driver.pool.platform != original.platform:
        raise InputError(f"The pool {pool} cannot run a runtime for {original.platform}.")
    wanted = max(sum(not lap.marks for lap in original.laps), driver.pool.sampling.min_laps)
    job, laps = uuid.uuid4().hex[:16], list[Lap]()
    claim = Claim(holder=f"reproducing {original.title}", job=job, avoid=_others(driver, original))
    with driver.reserve(claim) as reserved:
        for _ in range(1 + RERUNS * driver.extendable):
            if missing := wanted - sum(not lap.marks for lap in laps):
                laps += reserved.laps([workload] * missing)
        require_held(home, reserved)
        unit = reserved.device
    outline = original.but(
        id=job,
        run=job,
        pool=driver.pool.name,
        clocks=driver.pool.clock_mode,
        device=unit.id,
        unit=unit,
        laps=tuple(laps),
        ended_at=now(),
        **dict.fromkeys(("fault", "held_s", "waited_s", "device_minutes")),
    )
    result = summed_up(outline, laps, driver.pool.sampling)
    return Reproduction(
        original=original,
        result=result,
        metrics=tuple(
            _agreement(name, then, result.metrics[name])
            for name, then in original.metrics.items()
            if name in result.metrics and then.median
        ),
        differences=differences(original, result),
    )


def _others(driver: Driver[Any], original: Result) -> frozenset[str]:
    states = driver.devices() if driver.extendable else []
    usable = {each.id for each in states if each.state not in ("unavailable", "set_aside")}
    return frozenset(usable - {original.device} if original.device in usable else ())


def _agreement(metric: str, then: Estimate, now: Estimate) -> Agreement:
    agrees = None
    if then.low and then.high and now.low and now.high:
        agrees = then.low <= now.high and now.low <= then.high
    ratio = now.median / then.median
    return Agreement(metric=metric, then=then, now=now, ratio=ratio, agrees=agrees)
