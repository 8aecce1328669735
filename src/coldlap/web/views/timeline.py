"""What a unit was doing, from its leases and its temperatures. Pure."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from coldlap.core.lease import Lease
from coldlap.core.unit import Reading

Activity = Literal["measuring", "cooling", "by hand", "idle"]

SILENCE_S = 900
"""Nothing is known of the time between two readings that lie further apart."""
# Of two things at once the earlier one counts: a job may hold a unit while it cools between laps.
_ORDER: tuple[Activity, ...] = ("by hand", "cooling", "measuring")


class Spell(NamedTuple):
    what: Activity
    start: float
    end: float

    @property
    def length_s(self) -> float:
        return self.end - self.start


def spells_of(
    leases: Sequence[Lease],
    readings: Sequence[Reading],
    limit_c: float | None,
    start: float,
    end: float,
) -> list[Spell]:
    """They cover the time from `start` to `end`, without overlap."""
    held = (
        Spell(
            "by hand" if each.by_hand else "measuring",
            each.started_at,
            min(each.ended_at or end, each.expires_at),
        )
        for each in leases
    )
    edges: list[tuple[float, Activity, int]] = [(start, "idle", 0), (end, "idle", 0)]
    for what, begins, ends in (*held, *_cooling(readings, limit_c)):
        if (begins := max(begins, start)) < (ends := min(ends, end)):
            edges += [(begins, what, 1), (ends, what, -1)]
    going: dict[Activity, int] = dict.fromkeys((*_ORDER, "idle"), 0)
    pieces = []
    for (at, what, step), (until, _, _) in pairwise(sorted(edges)):
        going[what] += step
        if until > at:
            pieces.append(Spell(next((each for each in _ORDER if going[each]), "idle"), at, until))
    alike = (list(run) for _, run in groupby(pieces, key=lambda piece: piece.what))
    return [run[0]._replace(end=run[-1].end) for run in alike]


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
