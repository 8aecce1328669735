"""Where each series stands."""

from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.metric import Estimate
from coldlap.core.result import Result, Series
from coldlap.imports.draft import IMPORTED
from coldlap.store.database import Database
from coldlap.store.results import results_by_id
from coldlap.store.series import newest_values
from coldlap.web.charts.sparkline import Sparkline, sparkline
from coldlap.web.wording import chosen_metric, natural

_SPARK_POINTS = 40


class Latest(NamedTuple):
    series: Series
    metric: str
    value: Estimate | None
    """The last trusted one."""
    trusted: Result | None
    """The one behind the value."""
    last: Result
    spark: Sparkline


def latest(db: Database, listed: Sequence[Series]) -> list[Latest]:
    results = results_by_id(db, (i for s in listed for i in (s.last_result, s.last_trusted_result)))
    trusted = {s.id: results[s.last_trusted_result] for s in listed if s.last_trusted_result}
    metrics = {
        s.id: chosen_metric("", trusted[s.id].metrics if s.id in trusted else ()) for s in listed
    }
    recent = newest_values(db, metrics, _SPARK_POINTS)
    return [
        Latest(
            series,
            metrics[series.id],
            result.metrics.get(metrics[series.id]) if (result := trusted.get(series.id)) else None,
            result,
            results[series.last_result],
            sparkline(recent[series.id]),
        )
        for series in listed
    ]


def by_pool(rows: Sequence[Latest]) -> dict[str, list[Latest]]:
    """Under a heading for each pool. Imported history comes after all that was measured here."""
    groups: dict[str, list[Latest]] = {}
    for row in sorted(rows, key=lambda row: (*_place(row.series), natural(row.series.title))):
        is_imported, pool = _place(row.series)
        heading = f"{pool} (imported)" if is_imported and pool != IMPORTED else pool
        groups.setdefault(heading, []).append(row)
    return groups


def _place(series: Series) -> tuple[bool, str]:
    return series.runtime == IMPORTED, series.pool
