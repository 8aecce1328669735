"""Names the operators that made B slower than A."""

from coldlap.core.comparison import Comparison
from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.pool import Pool
from coldlap.experiments.profile import answer as profiles
from coldlap.runners.base import runner_of
from coldlap.steps.tracing import take_rounds, traces_in
from coldlap.store.changes import save_comparison
from coldlap.store.home import Home

_LAPS = 3


def with_operators(home: Home, pool: Pool, comparison: Comparison) -> Comparison:
    """Names the operators that grew most in a slower verdict, where that costs no money."""
    sides = [side.workload.but(profile=True) for side in (comparison.a, comparison.b)]
    is_slower = comparison.verdict == "slower" and comparison.headline.metric == "latency_ms"
    can = all(runner_of(side).abilities.profile for side in sides) and not pool.abilities.paid
    if not is_slower or not can:
        return comparison
    try:
        holder = f"a profile of {comparison.b.label}"
        _, laps = take_rounds(home, pool, holder, sides, _LAPS)
        changes = profiles.changes_between(*map(traces_in, sides, laps))
        comparison = comparison.but(operators=profiles.grown_most(changes))
    except (ProgramError, DeviceError) as error:
        comparison = comparison.but(notes=(*comparison.notes, f"No operator is named: {error}"))
    save_comparison(home.db, comparison)
    return comparison
