"""What a unit was doing, from its leases and its temperatures. Pure."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from coldlap.core.device import Reading
from coldlap.store.activity import Held

Activity = Literal["measuring", "cooling", "by hand", "idle"]

SILENCE_S = 900
"""Nothing is known of the time between two readings that lie further apart."""
# Of two things at once the earlier one counts: a job may hold a unit while it cools between laps.
_ORDER: tuple[Activity, ...] = ("by hand", "cooling", "measuring", "idle")


class Spell(NamedTuple):
    what: Activity
    start: float
    end: float

    @property
    def length_s(self) -> float:
        return self.end - self.start


def spells_of(
    held: Sequence[Held],
    readings: Sequence[Reading],
    limit_c: float | None,
    start: float,
    end: float,
) -> list[Spell]:
    """They cover the time from `start` to `end`, without overlap."""
    leased = (Spell("by hand" if h.by_hand else "measuring", h.start, h.end) for h in held)
    edges: list[tuple[float, Activity, int]] = [(start, "idle", 1), (end, "idle", 0)]
    for what, begins, ends in (*leased, *_cooling(readings, limit_c)):
        if (begins := max(begins, start)) < (ends := min(ends, end)):
            edges += [(begins, what, 1), (ends, what, -1)]
    going = dict.fromkeys(_ORDER, 0)
    turns: list[tuple[Activity, float]] = []
    for (at, what, step), (until, _, _) in pairwise(sorted(edges)):
        going[what] += step
        if until > at:
            doing = next(filter(going.get, _ORDER))
            if not turns or turns[-1][0] != doing:
                turns.append((doing, at))
    return [Spell(what, at, until) for (what, at), (_, until) in pairwise([*turns, ("idle", end)])]


def joined(spells: Sequence[Spell], what: Activity, gap_s: float) -> list[Spell]:
    """The spells of one activity, with those that are nearer than `gap_s` made one."""
    found: list[list[float]] = []
    for _, start, end in (spell for spell in spells if spell.what == what):
        if found and start - found[-1][1] < gap_s:
            found[-1][1] = end
        else:
            found.append([start, end])
    return [Spell(what, start, end) for start, end in found]


def unbroken(readings: Sequence[Reading]) -> list[list[Reading]]:
    """The runs of readings between which a line may be drawn."""
    runs: list[list[Reading]] = []
    for reading in readings:
        if not runs or reading.at - runs[-1][-1].at > SILENCE_S:
            runs.append([])
        runs[-1].append(reading)
    return runs


def _cooling(readings: Sequence[Reading], limit_c: float | None) -> Iterator[Spell]:
    """Above its limit and at rest."""
    for earlier, later in (pair for run in unbroken(readings) for pair in pairwise(run)):
        if limit_c and earlier.celsius > limit_c:
            yield Spell("cooling", earlier.at, later.at - later.worked_s)
