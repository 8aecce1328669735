"""Lays out what is drawn as plain SVG: the charts of blocks, and curves for a table's cell."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple, TypeVar

from coldlap.core.device import Reading
from coldlap.core.result import Point
from coldlap.output.blocks import Bars, Chart
from coldlap.store.series import SILENT_AFTER_PERIODS, Dot

T = TypeVar("T", Point, Dot)
_LEFT, _RIGHT, _BOTTOM, _TOP = 4, 136, 26, 4
_LEAST_RANGE = 0.1
"""As a share of the level. Drawn to the full height, noise would look like news."""
Scale = Callable[[float], float]
SILENCE_S = 900
"""Nothing is known of the time between two readings that lie further apart."""
_PADDING = 0.08
_FAR = 5
"""A limit that is so many times any figure is left out, or it would squeeze the dots together."""


class Axis(NamedTuple):
    low: float
    high: float

    def at(self, value: float) -> float:
        """In percent of its length. What lies beyond an end is drawn at that end."""
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0), 100), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.at(each * step), f"{each * step:.10g}") for each in steps]


class Sparkline(NamedTuple):
    path: str
    last: tuple[float, float] | None
    failures: list[float]


class HeatCurve(NamedTuple):
    path: str
    limit: float | None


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


def axes_of(chart: Chart) -> tuple[Axis, Axis]:
    ends = (end for dot in chart.dots for end in (dot.y.low, dot.y.median, dot.y.high))
    return (
        _axis([0, *(dot.x.median for dot in chart.dots)], chart.x_limits),
        _axis(
            [*(end for end in ends if end is not None), *(y for _, y in chart.levels)],
            chart.y_limits,
        ),
    )


def axis_of_bars(block: Bars) -> Axis:
    return _axis([0, *(end or 0 for _, each, _ in block.bars for end in (each.median, each.high))])


def unbroken(readings: Sequence[Reading]) -> list[list[Reading]]:
    """The runs of readings between which a line may be drawn."""
    runs: list[list[Reading]] = []
    for reading in readings:
        if not runs or reading.at - runs[-1][-1].at > SILENCE_S:
            runs.append([])
        runs[-1].append(reading)
    return runs


def sparkline(points: Sequence[Dot]) -> Sparkline:
    joined = stretches(points, lambda point: point.trusted_median is not None)
    lines = [[(at, value) for at, _, value in run if value is not None] for run in joined]
    x = _across(points[0].ended_at, points[-1].ended_at)
    y = _upwards([value for line in lines for _, value in line])
    last = (x(lines[-1][-1][0]), y(lines[-1][-1][1])) if lines else None
    return Sparkline(
        _path(lines, x, y), last, [x(p.ended_at) for p in points if p.status == "failed"]
    )


def heat_curve(
    readings: Sequence[Reading], limit_c: float | None, start: float, end: float
) -> HeatCurve:
    y = _upwards([*(reading.celsius for reading in readings), *([limit_c] if limit_c else [])])
    lines = ([(reading.at, reading.celsius) for reading in run] for run in unbroken(readings))
    return HeatCurve(_path(lines, _across(start, end), y), y(limit_c) if limit_c else None)


def _axis(values: Sequence[float], limits: Sequence[float] = ()) -> Axis:
    reach = _FAR * max(map(abs, values)) or 1
    values = [*values, *(limit for limit in limits if abs(limit) <= reach)]
    low, high = min(values), max(values)
    padding = _PADDING * ((high - low) or abs(high) or 1)
    return Axis(low and low - padding, high + padding)


def _across(start: float, end: float) -> Scale:
    return lambda at: round(_RIGHT - (_RIGHT - _LEFT) * (end - at) / (end - start or 1), 1)


def _upwards(values: Sequence[float]) -> Scale:
    low, high = min(values, default=0), max(values, default=0)
    middle, extent = (low + high) / 2, max(high - low, abs(high) * _LEAST_RANGE) or 1
    return lambda y: round((_BOTTOM + _TOP) / 2 - (_BOTTOM - _TOP) * (y - middle) / extent, 1)


def _path(lines: Iterable[Sequence[tuple[float, float]]], x: Scale, y: Scale) -> str:
    # The closing h0 makes a dot of a point that stands alone.
    return "".join(f"M{'L'.join(f'{x(at)} {y(value)}' for at, value in line)}h0" for line in lines)
