"""Names the operators that grew most, where the runtime can tell."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from coldlap.core.comparison import Comparison, Growth
from coldlap.core.errors import ProgramError
from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.core.pool import Pool
from coldlap.pools.host.driver import hold_host
from coldlap.pools.host.machine import cores_for
from coldlap.pools.host.settings import Settings as HostPool
from coldlap.runners.etdump import operators_ms
from coldlap.steps.pairs import fit_together
from coldlap.store.home import Home
from coldlap.store.verdicts import save_comparison
from coldlap.system.remote import Remote

log = logging.getLogger(__name__)

NAMED = 3
LEAST_SHARE = 0.1
"""Of all the growth. Anything less is as likely noise."""
PROFILE_S = 2
MOST_TURNS = 30


def with_operators(home: Home, pool: Pool, comparison: Comparison) -> Comparison:
    """Profiles both sides of a slower verdict. Only the host can, and not a language model."""
    sides = comparison.a.workload, comparison.b.workload
    is_slower = comparison.verdict == "slower" and comparison.headline.metric == "latency_ms"
    can = fit_together(sides) and not sides[0].program.tokenizer
    if not (is_slower and can and isinstance(pool, HostPool)):
        return comparison
    log.info("Profiling both sides")
    try:
        with hold_host(
            home, Claim(holder=f"a profile of {comparison.b.label}"), pool.wait_timeout_s
        ):
            comparison = comparison.but(operators=grown_most(*_profiles(pool, sides)))
    except ProgramError as error:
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


def _profiles(pool: HostPool, sides: Sequence[Workload]) -> list[dict[str, float]]:
    def call(child: Remote, method: str, **arguments: object) -> object:
        return child.call("The profile", pool.lap_timeout_s, method, None, **arguments)

    with ExitStack() as stack:
        dump = Path(stack.enter_context(TemporaryDirectory()), "etdump")
        target = "coldlap.runners.child.profile:Profiler"
        children = [stack.enter_context(Remote(target, side.build.path)) for side in sides]
        for child, side in zip(children, sides, strict=True):
            threads = int(side.params["threads"])
            cores = cores_for(threads, pool.cores)
            if not call(child, "load", path=str(side.program.path), threads=threads, cores=cores):
                raise ProgramError(f"the runtime {side.build.name} gives no ETDump.")
        end = time.monotonic() + PROFILE_S
        for _ in range(MOST_TURNS):
            for child in children:
                call(child, "run", iterations=2)
            if time.monotonic() > end:
                break
        profiles = []
        for child in children:
            call(child, "write", path=str(dump))
            profiles.append(operators_ms(dump.read_bytes()))
    return profiles
