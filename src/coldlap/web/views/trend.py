"""A stretch of one series, with its changes."""

from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.change import Change
from coldlap.core.comparison import percent
from coldlap.core.result import Point, Series
from coldlap.judge.history import FoundStep, History, span_of, steps_in
from coldlap.judge.steps import FALSE_SHARE
from coldlap.store.browse import newest_points
from coldlap.store.changes import list_changes
from coldlap.store.database import Database
from coldlap.store.trends import SEARCHED_POINTS
from coldlap.web.charts.trend import Mark
from coldlap.web.wording import chosen_metric, in_order


class Trend(NamedTuple):
    series: Series
    points: list[Point]
    metric: str
    metrics: list[str]
    units: list[str]
    changes: list[Change]
    steps: list[FoundStep]
    """Change points that no run has judged yet, as in imported history."""
    older_than: float | None
    """Set where the stretch is cut short."""

    @property
    def marks(self) -> list[Mark]:
        start, end = self.points[0].ended_at, self.points[-1].ended_at
        judged = [mark for change in self.changes if (mark := mark_of(change, self.metric))]
        fresh = [Mark(s.first.ended_at, f"{percent(s.ratio)}?", False) for s in self.steps]
        return [mark for mark in judged + fresh if start - 1 <= mark.at <= end + 1]


def trend_of(
    db: Database,
    series: Series,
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
    changes = list_changes(db, series_id=series.id)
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
        changes,
        _unjudged(History(series, [point for point in shown if point.trusted]), metric, changes),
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


def _unjudged(history: History, metric: str, changes: Sequence[Change]) -> list[FoundStep]:
    if not history.having(metric):
        return []
    # Each metric of the series is one more chance of a false alarm.
    cut = FALSE_SHARE / len(history.metrics)
    judged = [change.span for change in changes if mark_of(change, metric)]
    return [
        step
        for step in steps_in(history, metric)
        if (step.p or 0) <= cut and not any(map(span_of(step.old, step.new).overlaps, judged))
    ]
