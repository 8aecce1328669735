"""Takes pairs of laps on a device that is held, as finely interleaved as it allows."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from random import Random
from statistics import median

import psutil

from coldlap.core.comparison import Pair
from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.pools.base import Reserved
from coldlap.pools.host.driver import ReservedHost
from coldlap.pools.host.lap import LiveLap

Sides = tuple[Workload, Workload]

PAIR_S = 0.2
"""For how long two live laps take turns. Slow ones go on for a few turns, within reason."""
FEWEST_TURNS = 3
LONG_PAIR_S = 1
SHORT_TURN_MS = 2
# A loaded program also holds a packed copy of its weights, and working memory.
MEMORY_PER_BYTE = 3


class SideError(ProgramError):
    """The program of side 0 (A) or 1 (B) failed."""

    def __init__(self, side: int, cause: ProgramError) -> None:
        super().__init__(f"Side {'AB'[side]}: {cause}")
        self.side = side


@contextmanager
def blaming(side: Callable[[], int]) -> Iterator[None]:
    try:
        yield
    except ProgramError as error:
        raise SideError(side(), error) from None


def fit_together(sides: Sides) -> bool:
    needed = MEMORY_PER_BYTE * sum(side.program.bytes for side in sides)
    return bool(needed < psutil.virtual_memory().available)


def taking_turns(host: ReservedHost, sides: Sides, chance: Random) -> Pair:
    """Two fresh processes on the same cores, which run in turn for a few iterations each."""
    with ExitStack() as stack:
        opened = {side: stack.enter_context(host.open_lap(sides[side])) for side in _order(chance)}
        live = opened[0], opened[1]
        ratio = median(_turns(live, sides, chance))
        # A crowded machine marks a lap, but it crowds both sides alike, so the pair counts.
        pair = _paired(*(each.finish().but(marks=()) for each in live))
    return pair.but(ratios=pair.ratios | {"latency_ms": ratio})


def in_succession(reserved: Reserved, sides: Sides, pairs: int, chance: Random) -> list[Pair]:
    """Whole laps, all asked for at once. A lap that is run again replaces its first try."""
    slots = [(pair, side) for pair in range(pairs) for side in _order(chance)]
    laps: dict[tuple[int, int], Lap] = {}
    with blaming(lambda: slots[min(len(laps), len(slots) - 1)][1]):
        for lap in reserved.laps([sides[side] for _, side in slots]):
            laps[slots[lap.slot]] = lap
    if len(laps) < len(slots):
        raise DeviceError(f"The pool gave {len(laps)} of {len(slots)} laps. Compare again.")
    return [_paired(laps[pair, 0], laps[pair, 1]) for pair in range(pairs)]


def _turns(live: Sequence[LiveLap], sides: Sides, chance: Random) -> Iterator[float]:
    """B over A in each turn, by its best time, since the first meets the other side's caches.

    With one thread, the time for which others had the core is known exactly, and is left out.
    """
    one_thread = all(side.params["threads"] == 1 for side in sides)
    start, iterations = time.monotonic(), 1 if sides[0].program.tokenizer else 2
    for turn in count(1):
        timed = {side: live[side].turn(iterations) for side in _order(chance)}
        best = {side: min(own if one_thread else ms for ms, own in timed[side]) for side in timed}
        yield best[1] / best[0]
        if time.monotonic() - start > (PAIR_S if turn >= FEWEST_TURNS else LONG_PAIR_S):
            return
        iterations = max(iterations, math.ceil(SHORT_TURN_MS / max(*best.values(), 0.01)))


def _order(chance: Random) -> list[int]:
    return chance.sample([0, 1], 2)


def _paired(first: Lap, second: Lap) -> Pair:
    a, b = first.figures, second.figures
    ratios = {name: b[name] / a[name] for name in a if min(a[name], b.get(name, 0)) > 0}
    return Pair(a=a, b=b, ratios=ratios, marks=(*first.marks, *second.marks))
