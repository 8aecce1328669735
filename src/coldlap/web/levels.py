"""Picks the stored results that stand for each of two sides, like with like, and judges them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from coldlap.core.base import Record
from coldlap.core.comparison import Verdict, key_metrics
from coldlap.core.metric import Estimate
from coldlap.core.result import Point
from coldlap.judge.intervals import estimate
from coldlap.judge.ratios import unpaired
from coldlap.store.database import Database
from coldlap.store.series import newest_points
from coldlap.web.wording import in_order

_ENOUGH = 3
"""From so many results or units on, their own spread gives the interval."""


class Version(NamedTuple):
    """Imported results have a commit at most, and a commit may be of the user's own repository."""

    build_sha256: str | None
    commit: str | None

    def __str__(self) -> str:
        if self.commit:
            return f"commit {self.commit[:10]}"
        return f"build {self.build_sha256[:8]}" if self.build_sha256 else "an unknown build"


class Level(Record):
    """A side's value, from results of one program, build and commit."""

    value: Estimate
    result: str
    """The newest of those behind the value."""
    results: int
    ended_at: float
    commit: str | None
    build_sha256: str | None
    program_sha256: str | None

    @property
    def version(self) -> Version:
        return Version(self.build_sha256, self.commit)


class Contrast(Record):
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


def version_of(point: Point) -> Version:
    return Version(point.build_sha256, point.commit)


def trusted_points_of(
    db: Database,
    series_ids: Iterable[str],
    version: Version,
    limit: int,
    until: float | None = None,
) -> dict[str, list[Point]]:
    """The last trusted points that each series has of this version, oldest first."""
    found = newest_points(
        db,
        series_ids,
        limit,
        commit=version.commit,
        build=version.build_sha256,
        status="trusted",
        until=until,
    )
    return {s: [p for p in points if version_of(p) == version] for s, points in found.items()}


def metrics_to_show(a: Sequence[Point], b: Sequence[Point]) -> Sequence[str]:
    """The key metrics, or else the first that both sides have."""
    of_a, of_b = (dict.fromkeys(name for p in side for name in p.metrics) for side in (a, b))
    names = [name for name in of_a if name in of_b] or [*of_a, *of_b]
    return key_metrics(names) or in_order(names)[:1] or ["latency_ms"]


def contrast(a: Sequence[Point], b: Sequence[Point], metric: str, margin: float) -> Contrast:
    """Points are oldest first."""
    a, b = _newest_alike(a, metric), _newest_alike(b, metric)
    units_a, units_b = ({point.device for point in side} for side in (a, b))
    if shared := [point.device for point in b if point.device in units_a]:
        a, b = ([point for point in side if point.device == shared[-1]] for side in (a, b))
    old, new = _level(a, metric), _level(b, metric)
    found = Contrast(metric=metric, a=old, b=new)
    if not old or not new or min(old.value.median, new.value.median) <= 0:
        return found
    judged = unpaired(metric, old.value, new.value, margin)
    if not shared and min(len(units_a), len(units_b)) < _ENOUGH:
        return found.but(ratio=judged.ratio, verdict="unsure", note="on different units")
    figures = judged.model_dump(include={"ratio", "low", "high", "verdict"})
    return found.but(**figures, note=None if judged.low else "no interval")


def _newest_alike(points: Sequence[Point], metric: str) -> list[Point]:
    """The trusted ones that ran the side's newest program, build and commit."""
    trusted = [point for point in points if point.trusted and metric in point.metrics]
    ran = [(point.program_sha256, version_of(point)) for point in trusted]
    return [point for point, each in zip(trusted, ran, strict=True) if each == ran[-1]]


def _level(points: Sequence[Point], metric: str) -> Level | None:
    if not points:
        return None
    values, last = [point.metrics[metric] for point in points], points[-1]
    pooled = len(values) >= _ENOUGH
    return Level(
        value=estimate([value.median for value in values]) if pooled else values[-1],
        result=last.id,
        results=len(values) if pooled else 1,
        ended_at=last.ended_at,
        commit=last.commit,
        build_sha256=last.build_sha256,
        program_sha256=last.program_sha256,
    )
