"""The figures of a sweep, all from one build wherever one has measured the whole sweep."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from coldlap.core.base import Value, digest
from coldlap.core.errors import InputError
from coldlap.core.metric import Estimate
from coldlap.core.result import Point, Series
from coldlap.judge.ratios import MetricRatio, metric_ratio
from coldlap.store import series as catalog
from coldlap.store.database import Database
from coldlap.store.series import points_by_id
from coldlap.web.views.builds import Version, trusted_points_of, version_of
from coldlap.web.views.sweep_lines import CONFIG, MOST_LINES, arrange, varying_in
from coldlap.web.wording import chosen_metric, in_order

_FAMILY = {"model", "weights", "pool", "clocks", "runtime"}


class Asked(NamedTuple):
    over: str = ""
    split: str = ""
    metric: str = ""
    per: str = ""
    """A metric by which `metric` is divided."""
    newest: bool = False
    """Each series' newest result, even where an older build measured them all."""


class Cell(NamedTuple):
    series: Series
    point: Point | None
    estimate: Estimate | None
    is_odd: bool
    """It is of another build than the sweep, and cannot be compared with the rest."""


class Sweep(NamedTuple):
    over: str
    split: str
    metric: str
    per: str
    values: list[Value]
    lines: dict[str, dict[Value, Cell]]
    lines_left_out: int
    varying: list[str]
    metrics: list[str]
    held: dict[str, dict[Value, Series]]
    version: Version | None
    """That of the figures shown."""
    newest: Version | None
    behind: list[Series]
    """Those that the newest build has not measured."""
    summary: MetricRatio | None

    @property
    def cells(self) -> list[Cell]:
        return [cell for line in self.lines.values() for cell in line.values()]


def relatives(db: Database, series: Series, *, any_config: bool = False) -> list[Series]:
    alike = series.model_dump(include=_FAMILY if any_config else {*_FAMILY, CONFIG})
    found = catalog.series_where(db, catalog.matching(**alike))
    # Of two series that differ only in their runner, the one that still runs takes the place.
    places = {
        digest(each.config, each.params): each
        for each in sorted(found, key=lambda each: each.last_at)
        if each.params.keys() == series.params.keys()
    }
    return list(places.values())


def sweep_of(db: Database, series: Series, asked: Asked) -> Sweep:
    family = relatives(db, series, any_config=True)
    if not (varying := varying_in(family)):
        raise InputError(
            f"{series.title} was measured with one value of each parameter. "
            "Sweep one, as in `coldlap run MODEL --set threads=1,2,4`."
        )
    whole = arrange(series, family, asked.over, asked.split)
    shown = whole._replace(lines=dict(islice(whole.lines.items(), MOST_LINES)))
    members = [each for line in shown.lines.values() for each in line.values()]
    by_id = points_by_id(db, (each.last_trusted_result for each in members))
    points = {s.id: by_id[s.last_trusted_result] for s in members if s.last_trusted_result}
    by_age = sorted(points.values(), key=lambda point: point.ended_at)
    version = newest = version_of(by_age[-1]) if by_age else None
    behind = [s for s in members if s.id in points and version_of(points[s.id]) != newest]
    if behind and not asked.newest and (alike := _all_of(db, list(points), version_of(by_age[0]))):
        points, version = alike, version_of(by_age[0])
    metrics = in_order(dict.fromkeys(name for point in points.values() for name in point.metrics))
    metric = chosen_metric(asked.metric, metrics)
    per = asked.per and chosen_metric(asked.per, metrics)

    def cell(each: Series) -> Cell:
        if not (point := points.get(each.id)):
            return Cell(each, None, None, False)
        return Cell(each, point, _estimate(point, metric, per), version_of(point) != version)

    lines = {name: {x: cell(s) for x, s in line.items()} for name, line in shown.lines.items()}
    rated = [p for p in points.values() if per and _estimate(p, metric, per)]
    return Sweep(
        over=shown.over,
        split=shown.split,
        metric=metric,
        per=per,
        values=shown.values,
        lines=lines,
        lines_left_out=len(whole.lines) - len(lines),
        varying=varying,
        metrics=metrics,
        held=shown.held,
        version=version,
        newest=newest,
        behind=behind,
        summary=metric_ratio(rated, f"{metric}/{per}") if rated else None,
    )


def _all_of(db: Database, ids: Sequence[str], version: Version) -> dict[str, Point] | None:
    found = trusted_points_of(db, ids, version, 1)
    return {s: points[0] for s, points in found.items()} if all(found.values()) else None


def _estimate(point: Point, metric: str, per: str) -> Estimate | None:
    top, bottom = point.metrics.get(metric), point.metrics.get(per)
    if not per:
        return top
    if top and bottom and min(top.median, bottom.median) > 0:
        return Estimate(median=top.median / bottom.median)
    return None
