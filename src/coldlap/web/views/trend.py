"""A stretch of one series, with its changes."""

from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.change import Change
from coldlap.core.comparison import percent
from coldlap.core.result import Point, Series
from coldlap.store.changes import SEARCHED_POINTS
from coldlap.store.database import Database
from coldlap.store.series import newest_points
from coldlap.web.charts.trend import Mark
from coldlap.web.wording import chosen_metric, in_order


class Trend(NamedTuple):
    series: Series
    points: list[Point]
    metric: str
    metrics: list[str]
    units: list[str]
    changes: list[Change]
    """Those that `coldlap changes --all` lists for the series."""
    older_than: float | None
    """Set where the stretch is cut short."""

    @property
    def marks(self) -> list[Mark]:
        start, end = self.points[0].ended_at, self.points[-1].ended_at
        marks = (mark_of(change, self.metric) for change in self.changes)
        return [mark for mark in marks if mark and start - 1 <= mark.at <= end + 1]


def trend_of(
    db: Database,
    series: Series,
    changes: Sequence[Change],
    metric: str = "",
    unit: str = "",
    since: float | None = None,
    until: float | None = None,
    *,
    hide_untrusted: bool = False,
) -> Trend:
    points = newest_points(db, [series.id], SEARCHED_POINTS, since=since, until=until)[series.id]
    metrics = in_order(dict.fromkeys(name for point in points for name in point.metrics))
    metric = chosen_metric(metric, metrics)
    shown = [
        point
        for point in points
        if unit in ("", point.device)
        and not (hide_untrusted and point.status == "measured" and not point.trusted)
    ]
    return Trend(
        series,
        shown,
        metric,
        metrics,
        sorted({point.device for point in points if point.device}),
        [change for change in changes if change.series == series.id],
        points[0].ended_at if len(points) == SEARCHED_POINTS else None,
    )


def mark_of(change: Change, metric: str) -> Mark | None:
    ratio = change.ratio if metric == change.metric else change.also.get(metric)
    if not ratio or change.status == "dismissed":
        return None
    confirmed = change.status == "confirmed"
    if confirmed and change.confirmation and metric == change.metric:
        ratio = change.confirmation.ratio
    return Mark(change.at.timestamp(), percent(ratio) + ("" if confirmed else "?"), confirmed)
