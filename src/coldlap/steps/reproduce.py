"""`reproduce`: measures a stored result again, and says what was not as it was then."""

import uuid

from coldlap.core.base import Record
from coldlap.core.change import Difference
from coldlap.core.errors import InputError
from coldlap.core.lease import Claim
from coldlap.core.metric import Estimate
from coldlap.core.pool import Pool
from coldlap.core.result import Result
from coldlap.judge.differences import differences
from coldlap.judge.figures import summed_up
from coldlap.judge.ratios import unpaired
from coldlap.lab.lab import Lab
from coldlap.measure.loop import Measurement
from coldlap.measure.strategies import Fixed
from coldlap.pools.kinds import driver_for
from coldlap.steps.sides import stored_side
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.system.clock import now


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
    chosen = lab.pool(pool or original.pool)
    if chosen.platform != original.platform:
        raise InputError(f"The pool {pool} cannot run a runtime for {original.platform}.")
    wanted = max(original.counted_laps, chosen.sampling.min_laps)
    claim = Claim(holder=f"{original.title} again", avoid=_others(home, chosen, original))
    measurement = Measurement(home, chosen, claim, [workload])
    unit, job = measurement.run(Fixed(wanted)), uuid.uuid4().hex[:16]
    outline = original.but(
        id=job,
        run=job,
        pool=chosen.name,
        clocks=chosen.clock_mode,
        device=unit.id,
        unit=unit,
        laps=(*measurement.earlier_laps, *measurement.laps),
        ended_at=now(),
        held_s=measurement.held_s,
        waited_s=measurement.waited_s,
        fault=None,
        device_minutes=None,
    )
    result = summed_up(outline, measurement.laps, chosen.sampling.exactly(wanted))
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


def _others(home: Home, pool: Pool, original: Result) -> frozenset[str]:
    states = [] if pool.abilities.paid else driver_for(pool, home).devices()
    usable = {each.id for each in states if each.state not in ("unavailable", "set_aside")}
    return frozenset(usable - {original.device} if original.device in usable else ())


def _agreement(metric: str, then: Estimate, now: Estimate) -> Agreement:
    found = unpaired(metric, then, now, margin=0)
    agrees = None if found.low is None else found.verdict not in ("slower", "faster")
    return Agreement(metric=metric, then=then, now=now, ratio=found.ratio, agrees=agrees)
