"""The verdict on two sets of stored results, which were not measured in pairs. Pure."""

from collections.abc import Sequence

from coldlap.core.base import Record
from coldlap.core.comparison import Verdict, key_metrics
from coldlap.core.metric import Estimate
from coldlap.core.series import Point
from coldlap.stats.interval import estimate
from coldlap.stats.paired import verdict_of
from coldlap.verdicts.history import software
from coldlap.web.wording import in_order

_ENOUGH = 3
"""From so many results or units on, their own spread gives the interval."""


class Level(Record):
    value: Estimate
    result: str
    """The newest of those behind the value."""
    results: int


class Facing(Record):
    """B over A in one metric."""

    metric: str
    a: Level | None
    b: Level | None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None
    """None where a side has no trusted value."""
    note: str | None = None


def face(a: Sequence[Point], b: Sequence[Point], margin: float, metric: str = "") -> list[Facing]:
    """One for each key metric, unless a metric is named. Points are oldest first."""
    names = dict.fromkeys(name for point in (*a, *b) for name in point.metrics)
    wanted = [metric] if metric else key_metrics(names) or in_order(names)[:1] or ["latency_ms"]
    return [_face(_usable(a, name), _usable(b, name), name, margin) for name in wanted]


def _usable(points: Sequence[Point], metric: str) -> list[Point]:
    """The trusted ones that ran the side's newest program and runtime."""
    trusted = [point for point in points if point.trusted and metric in point.metrics]
    return [point for point in trusted if software(point) == software(trusted[-1])]


def _face(a: list[Point], b: list[Point], metric: str, margin: float) -> Facing:
    units_a, units_b = ({point.device for point in side} for side in (a, b))
    if shared := [point.device for point in b if point.device in units_a]:
        a, b = ([point for point in side if point.device == shared[-1]] for side in (a, b))
    old, new = _level(a, metric), _level(b, metric)
    facing = Facing(metric=metric, a=old, b=new)
    if not old or not new or min(old.value.median, new.value.median) <= 0:
        return facing
    facing = facing.but(ratio=new.value.median / old.value.median, verdict="unsure")
    if not shared and min(len(units_a), len(units_b)) < _ENOUGH:
        return facing.but(note="on different units")
    if not (old.value.low and old.value.high and new.value.low and new.value.high):
        return facing.but(note="no interval")
    # End against end, which is wider than 95 %: results that are not paired also drift.
    low, high = new.value.low / old.value.high, new.value.high / old.value.low
    verdict = verdict_of(metric, facing.ratio or 1, low, high, margin)
    return facing.but(low=low, high=high, verdict=verdict)


def _level(points: Sequence[Point], metric: str) -> Level | None:
    if not points:
        return None
    values = [point.metrics[metric] for point in points]
    if len(values) < _ENOUGH:
        return Level(value=values[-1], result=points[-1].id, results=1)
    overall = estimate([value.median for value in values])
    return Level(value=overall, result=points[-1].id, results=len(values))
