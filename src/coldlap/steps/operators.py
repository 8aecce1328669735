"""Names the operators that grew most, where the runtime can tell."""

import logging
from collections.abc import Mapping
from typing import cast

from coldlap.core.comparison import Comparison, Growth
from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.lease import Claim
from coldlap.core.pool import Pool
from coldlap.pools.base import TakesTurns
from coldlap.pools.kinds import driver_for
from coldlap.runners.base import runner_of
from coldlap.runners.etdump import operators_ms
from coldlap.store.home import Home
from coldlap.store.verdicts import save_comparison

log = logging.getLogger(__name__)

NAMED = 3
LEAST_SHARE = 0.1
"""Of all the growth. Anything less is as likely noise."""


def with_operators(home: Home, pool: Pool, comparison: Comparison) -> Comparison:
    """Profiles both sides of a slower verdict, in turns, unless they are language models."""
    sides = [side.workload.but(profile=True) for side in (comparison.a, comparison.b)]
    is_slower = comparison.verdict == "slower" and comparison.headline.metric == "latency_ms"
    can = pool.abilities.turns and all(runner_of(side).abilities.profile for side in sides)
    if not is_slower or not can or pool.abilities.paid or sides[0].program.tokenizer:
        return comparison
    log.info("Profiling both sides")
    try:
        claim = Claim(holder=f"a profile of {comparison.b.label}")
        with driver_for(pool, home).reserve(claim) as reserved:
            laps = cast(TakesTurns, reserved).turns(sides) or ()
        if len(dumps := [lap.etdump for lap in laps if lap.etdump]) == len(sides):
            comparison = comparison.but(operators=grown_most(*map(operators_ms, dumps)))
    except (ProgramError, DeviceError) as error:
        comparison = comparison.but(notes=(*comparison.notes, f"No operator is named: {error}"))
    save_comparison(home.db, comparison)
    return comparison


def grown_most(a_ms: Mapping[str, float], b_ms: Mapping[str, float]) -> tuple[Growth, ...]:
    growth = {name: ms - a_ms.get(name, 0) for name, ms in b_ms.items() if ms > a_ms.get(name, 0)}
    return tuple(
        Growth(operator=name, a_ms=a_ms.get(name, 0), b_ms=b_ms[name])
        for name in sorted(growth, key=growth.__getitem__, reverse=True)[:NAMED]
        if growth[name] >= LEAST_SHARE * sum(growth.values())
    )
