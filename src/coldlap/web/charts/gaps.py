"""Where the line through a series must break."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median
from typing import TypeVar

from coldlap.core.result import Point
from coldlap.store.series import SILENT_AFTER_PERIODS, Dot

T = TypeVar("T", Point, Dot)


def stretches(points: Sequence[T], counts: Callable[[T], bool]) -> list[list[T]]:
    """The points that count, cut at each that does not and at each unusually long pause."""
    pauses_s = [b.ended_at - a.ended_at for a, b in pairwise(points) if b.ended_at > a.ended_at]
    gap_s = SILENT_AFTER_PERIODS * median(pauses_s or [0])
    found: list[list[T]] = [[]]
    for point in points:
        if not counts(point):
            found.append([])
        elif found[-1] and point.ended_at - found[-1][-1].ended_at > gap_s:
            found.append([point])
        else:
            found[-1].append(point)
    return [stretch for stretch in found if stretch]
