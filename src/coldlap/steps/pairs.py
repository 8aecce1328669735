"""Takes pairs of laps on a device that is held, as finely interleaved as it allows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from random import Random
from statistics import median

from coldlap.core.comparison import Pair
from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.pools.base import Reserved
from coldlap.pools.host.driver import ReservedHost

Sides = tuple[Workload, Workload]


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


def taking_turns(host: ReservedHost, sides: Sides, chance: Random) -> Pair:
    """Two fresh processes on the same cores, which run in turn for a few iterations each."""
    order = _order(chance)
    try:
        laps = host.turns([sides[side] for side in order])
    except ProgramError as error:
        raise SideError(order[error.slot or 0], error) from None
    if not laps:
        return in_succession(host, sides, 1, chance)[0]
    a, b = (laps[order.index(side)] for side in (0, 1))
    pair = _paired(a, b)
    return pair.but(ratios=pair.ratios | {"latency_ms": _own_ms(b) / _own_ms(a)})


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


def _own_ms(lap: Lap) -> float:
    """Without the time for which others had the core."""
    return median(
        ms - queued for ms, queued in zip_longest(lap.samples_ms, lap.queued_ms, fillvalue=0.0)
    )


def _order(chance: Random) -> list[int]:
    return chance.sample([0, 1], 2)


def _paired(first: Lap, second: Lap) -> Pair:
    a, b = first.figures, second.figures
    ratios = {name: b[name] / a[name] for name in a if min(a[name], b.get(name, 0)) > 0}
    return Pair(a=a, b=b, ratios=ratios, marks=(*first.marks, *second.marks))
