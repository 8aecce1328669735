"""Curves small enough for a table's cell. They are plain SVG, since a page has a hundred."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from coldlap.core.device import Reading
from coldlap.store.series import Dot
from coldlap.web.charts.gaps import stretches
from coldlap.web.views.timeline import unbroken

_LEFT, _RIGHT, _BOTTOM, _TOP = 4, 136, 26, 4
_LEAST_RANGE = 0.1
"""As a share of the level. Drawn to the full height, noise would look like news."""

Scale = Callable[[float], float]


class Sparkline(NamedTuple):
    path: str
    last: tuple[float, float] | None
    failures: list[float]


class HeatCurve(NamedTuple):
    path: str
    limit: float | None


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


def _across(start: float, end: float) -> Scale:
    return lambda at: round(_RIGHT - (_RIGHT - _LEFT) * (end - at) / (end - start or 1), 1)


def _upwards(values: Sequence[float]) -> Scale:
    low, high = min(values, default=0), max(values, default=0)
    middle, extent = (low + high) / 2, max(high - low, abs(high) * _LEAST_RANGE) or 1
    return lambda y: round((_BOTTOM + _TOP) / 2 - (_BOTTOM - _TOP) * (y - middle) / extent, 1)


def _path(lines: Iterable[Sequence[tuple[float, float]]], x: Scale, y: Scale) -> str:
    # The closing h0 makes a dot of a point that stands alone.
    return "".join(f"M{'L'.join(f'{x(at)} {y(value)}' for at, value in line)}h0" for line in lines)
