"""Where each series stands."""

from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.metric import Estimate
from coldlap.core.series import Point, Series
from coldlap.store.browse import newest_values, points_by_id
from coldlap.store.database import Database
from coldlap.web.charts.sparkline import Sparkline, sparkline
from coldlap.web.wording import chosen_metric, natural

_SPARK_POINTS = 40


class Latest(NamedTuple):
    series: Series
    metric: str
    value: Estimate | None
    """The last trusted one."""
    last: Point
    spark: Sparkline


def latest(db: Database, listed: Sequence[Series]) -> list[Latest]:
    points = points_by_id(db, (i for s in listed for i in (s.last_result, s.last_trusted_result)))
    values = {
        series.id: points[trusted].metrics if (trusted := series.last_trusted_result) else {}
        for series in listed
    }
    metrics = {series: chosen_metric("", found) for series, found in values.items()}
    recent = newest_values(db, metrics, _SPARK_POINTS)
    return [
        Latest(
            series,
            metrics[series.id],
            values[series.id].get(metrics[series.id]),
            points[series.last_result],
            sparkline(recent[series.id]),
        )
        for series in sorted(listed, key=lambda each: (each.pool, natural(each.title)))
    ]
