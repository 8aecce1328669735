"""Where each series stands."""

from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.metric import Estimate
from coldlap.core.series import Point, Series
from coldlap.store.browse import newest_points, points_by_id
from coldlap.store.database import Database
from coldlap.web.charts.sparkline import Sparkline, sparkline
from coldlap.web.wording import chosen_metric, natural

_SPARK_POINTS = 30


class Latest(NamedTuple):
    series: Series
    metric: str
    value: Estimate | None
    """The last trusted one."""
    last: Point
    spark: Sparkline


def latest(db: Database, listed: Sequence[Series]) -> list[Latest]:
    recent = newest_points(db, (series.id for series in listed), _SPARK_POINTS)
    trusted = points_by_id(db, (series.last_trusted_result for series in listed))
    rows = []
    for series in sorted(listed, key=lambda each: (each.pool, natural(each.title))):
        points, best = recent[series.id], trusted.get(series.last_trusted_result or "")
        metrics = best.metrics if best else {}
        metric = chosen_metric("", metrics)
        rows.append(
            Latest(series, metric, metrics.get(metric), points[-1], sparkline(points, metric))
        )
    return rows
