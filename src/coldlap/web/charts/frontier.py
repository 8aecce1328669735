"""Lays out a choice's candidates, speed against quality, for an SVG that needs no script."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.metric import METRICS, Estimate
from coldlap.core.requirement import QUALITY, Requirement
from coldlap.experiments.choose.answer import Candidate, other_axis
from coldlap.judge.requirements import figures_of

_PADDING = 0.08


class Axis(NamedTuple):
    label: str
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


class Dot(NamedTuple):
    number: int
    """Its row in the table."""
    candidate: Candidate
    x: Estimate
    y: Estimate


class Plot(NamedTuple):
    x: Axis
    y: Axis
    dots: list[Dot]
    x_limits: list[float]
    y_limits: list[float]

    @property
    def frontier(self) -> list[Dot]:
        return sorted(
            (dot for dot in self.dots if dot.candidate.frontier), key=lambda d: d.x.median
        )


def plot_of(candidates: Sequence[Candidate], speed: str, require: Sequence[str]) -> Plot | None:
    """None if no candidate was measured."""
    other = other_axis(candidates)
    dots = [
        Dot(number, each, each.metrics[speed], known[other])
        for number, each in enumerate(candidates, 1)
        if each.program and speed in each.metrics and other in (known := figures_of(each.program))
    ]
    if not dots:
        return None
    quality = dots[0].candidate.quality
    y_label = f"quality ({quality.metric})" if other == QUALITY and quality else "size (MB)"
    x = _axis(f"{METRICS[speed].label} ({METRICS[speed].unit})", [0, *(d.x.median for d in dots)])
    ends = [end for dot in dots for end in (dot.y.low, dot.y.median, dot.y.high) if end is not None]
    y = _axis(y_label, ends)
    limits = list(map(Requirement.parse, require))
    x_limits, y_limits = (
        [each.limit for each in limits if each.metric == name and axis.low < each.limit < axis.high]
        for name, axis in ((speed, x), (other, y))
    )
    return Plot(x, y, dots, x_limits, y_limits)


def _axis(label: str, values: Sequence[float]) -> Axis:
    low, high = min(values), max(values)
    padding = _PADDING * ((high - low) or abs(high) or 1)
    return Axis(label, low and low - padding, high + padding)
