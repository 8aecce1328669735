"""Sweeps: a metric over a parameter, all from one build wherever one has measured the whole."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from coldlap.core.base import Value, describe, digest
from coldlap.core.metric import METRICS, Estimate, metric_of
from coldlap.core.result import Point, Result, Series
from coldlap.core.words import with_interval
from coldlap.judge.ratios import MetricRatio, metric_ratio
from coldlap.store.database import Database
from coldlap.store.results import results_by_id
from coldlap.store.series import families, matching, points_by_id, series_where
from coldlap.web import figure as f
from coldlap.web.actions import obstacle
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging, offset_of
from coldlap.web.levels import Version, trusted_points_of, version_of
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.sweep_lines import CONFIG, MOST_LINES, arrange, varying_in
from coldlap.web.wording import address, chosen_metric, in_order, stamp

router = APIRouter()


_FAMILY = {"model", "weights", "pool", "clocks", "runtime"}
_WIDE = 16
"""Values that span this factor, as doublings do, are spaced by their logarithm."""
_MOST_TICKS = 16
_MOST_BUILDS = 4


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
    last: Point
    """The newest result of its series, which may have failed."""

    @property
    def is_outdated(self) -> bool:
        return not self.last.trusted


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

    @property
    def best(self) -> Cell | None:
        """Of the cells that can be compared, the fastest, or the least for a size."""
        sign = -1 if metric_of(self.metric).higher_is_better else 1
        costs = [
            (sign * cell.estimate.median, cell)
            for cell in self.cells
            if cell.estimate and not (cell.is_odd or cell.is_outdated or self.per)
        ]
        return min(costs, key=lambda pair: pair[0])[1] if costs[1:] else None


@router.get("/sweeps")
def sweeps_page(request: Request, site: Here, page: PageNumber = 1) -> Response:
    listed = families(site.db, offset_of(page), PAGE_SIZE + 1)
    paging = Paging(page, len(listed) > PAGE_SIZE)
    swept = (each for family, _ in listed[:PAGE_SIZE] for each in _swept_in(site.db, family))
    return render(request, "sweeps.html", families=list(swept), paging=paging)


@router.get("/sweeps/{series_id}")
def sweep_page(
    request: Request,
    site: Here,
    series_id: str,
    over: str = "",
    lines: str = "",
    metric: str = "",
    per: str = "",
    build: Literal["", "newest"] = "",
) -> Response:
    series = site.series(series_id)
    if not varying_in(family := relatives(site.db, series, any_config=True)):
        return RedirectResponse(address("series", series.id))
    sweep = _sweep_of(site.db, series, family, Asked(over, lines, metric, per, bool(build)))
    results = results_by_id(site.db, (cell.point.id for cell in sweep.cells if cell.point))
    return render(
        request,
        "sweep.html",
        series=series,
        sweep=sweep,
        chart=_sweep_figure(sweep),
        obstacle=obstacle(site.lab, series),
        results=results,
        warnings=_warnings_of(results.values()),
        version_of=version_of,
    )


def relatives(db: Database, series: Series, *, any_config: bool = False) -> list[Series]:
    alike = series.model_dump(include=_FAMILY if any_config else {*_FAMILY, CONFIG})
    found = series_where(db, matching(**alike))
    # Of two series that differ only in their runner, the one that still runs takes the place.
    places = {
        digest(each.config, each.params): each
        for each in sorted(found, key=lambda each: each.last_at)
        if each.params.keys() == series.params.keys()
    }
    return list(places.values())


def _swept_in(db: Database, member: Series) -> Iterator[tuple[Series, int]]:
    """A series of each sweep in its family, with the sweep's size. One has the same parameters."""
    found = series_where(db, matching(**member.model_dump(include={*_FAMILY, CONFIG})))
    for names in dict.fromkeys(frozenset(each.params) for each in found):
        if varying_in(own := [each for each in found if each.params.keys() == names]):
            yield own[0], len({digest(each.params) for each in own})


def _sweep_of(db: Database, series: Series, family: Sequence[Series], asked: Asked) -> Sweep:
    varying = varying_in(family)
    whole = arrange(series, family, asked.over, asked.split)
    shown = whole._replace(lines=dict(islice(whole.lines.items(), MOST_LINES)))
    members = [each for line in shown.lines.values() for each in line.values()]
    by_id = points_by_id(db, (i for s in members for i in (s.last_trusted_result, s.last_result)))
    points = {s.id: by_id[s.last_trusted_result] for s in members if s.last_trusted_result}
    by_age = sorted(points.values(), key=lambda point: point.ended_at)
    version = newest = version_of(by_age[-1]) if by_age else None
    behind = [s for s in members if s.id in points and version_of(points[s.id]) != newest]
    if behind and not asked.newest:
        # The build that measured most of the sweep draws the lines, and of two such the newer.
        versions = list(dict.fromkeys(map(version_of, reversed(by_age))))[:_MOST_BUILDS]
        own = {each: _measured_by(db, list(points), each) for each in versions}
        version = max(own, key=lambda each: len(own[each]))
        points |= own[version]
    names = dict.fromkeys(name for point in points.values() for name in point.metrics)
    # What is the same everywhere, such as a count of repeats, is not what was measured.
    metrics = sorted(in_order(names), key=lambda name: _is_constant(name, points.values()))
    metric, per = (
        name if name in METRICS else chosen_metric(name, metrics) if name else usual
        for name, usual in ((asked.metric, next(iter(metrics), "latency_ms")), (asked.per, ""))
    )

    def cell(each: Series) -> Cell:
        if not (point := points.get(each.id)):
            return Cell(each, None, None, False, by_id[each.last_result])
        is_odd = version_of(point) != version
        return Cell(each, point, _estimate(point, metric, per), is_odd, by_id[each.last_result])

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


def _sweep_figure(sweep: Sweep) -> f.Json:
    numbers = [value for value in sweep.values if not isinstance(value, str)]
    numeric = len(numbers) == len(sweep.values)
    unit, traces, odd = "" if sweep.per else metric_of(sweep.metric).unit, [], []
    for index, (name, cells) in enumerate(sweep.lines.items()):
        dots = [
            (_dot(value if numeric else f.text(str(value)), cell, unit), cell.is_odd)
            for value, cell in cells.items()
        ]
        # A line never joins the figures of two builds.
        joined = [(x, None if is_odd else y, said, link) for (x, y, said, link), is_odd in dots]
        odd += [dot for dot, is_odd in dots if is_odd]
        style = {"marker": f.marker(index, 8), "line": f.dashed(index), "name": f.text(name)}
        style["error_y"] = _bars(cells) | {"color": f.colour(index), "thickness": 1}
        traces.append(f.trace(name, joined, mode="lines+markers", **style))
    hollow = {"symbol": "circle-open", "color": "var(--warn)", "size": 9, "line": {"width": 1.5}}
    traces.append(f.trace("another build", odd, marker=hollow))
    outdated = [
        _dot(value if numeric else f.text(str(value)), cell, unit)
        for cells in sweep.lines.values()
        for value, cell in cells.items()
        if cell.is_outdated and cell.estimate
    ]
    cross = {"symbol": "x", "color": "var(--bad)", "size": 11}
    traces += [f.trace("no trusted result since", outdated, marker=cross)] * bool(outdated)
    scale: f.Json = {"type": "category", "categoryarray": [f.text(str(v)) for v in sweep.values]}
    if numeric:
        scale = {"type": "log" if 0 < _WIDE * min(numbers) <= max(numbers) else "linear"}
        scale |= (
            {"tickvals": numbers, "exponentformat": "none"} if len(numbers) <= _MOST_TICKS else {}
        )
    layout: f.Json = {"yaxis": f.metric_axis(sweep.metric, rangemode="tozero")}
    if sweep.per:
        title = f"{metric_of(sweep.metric).label} over {metric_of(sweep.per).label}"
        layout = {"yaxis": f.axis(title), "shapes": [f.level(1, "equal")]}
    return f.figure_of(traces, 380 + 8 * len(traces), xaxis=f.axis(sweep.over, **scale), **layout)


def _measured_by(db: Database, ids: Sequence[str], version: Version) -> dict[str, Point]:
    return {s: points[0] for s, points in trusted_points_of(db, ids, version, 1).items() if points}


def _is_constant(metric: str, points: Iterable[Point]) -> bool:
    values = {point.metrics[metric].median for point in points if metric in point.metrics}
    return metric not in METRICS and len(values) == 1


def _estimate(point: Point, metric: str, per: str) -> Estimate | None:
    top, bottom = point.metrics.get(metric), point.metrics.get(per)
    if not per:
        return top
    if top and bottom and min(top.median, bottom.median) > 0:
        return Estimate(median=top.median / bottom.median)
    return None


def _dot(x: Value, cell: Cell, unit: str) -> tuple[Value, float | None, str, str]:
    series, point, found = cell.series, cell.point, cell.estimate
    said = f.text(
        f"{series.config} {describe(series.params)}",
        found and with_interval(found, unit),
        point and f"{version_of(point)}, {stamp(point.ended_at)}",
    )
    return x, found.median if found else None, said, address("series", series.id)


def _bars(cells: Mapping[Value, Cell]) -> f.Json:
    found = [cell.estimate for cell in cells.values()]
    return {
        "array": [each.high - each.median if each and each.high else None for each in found],
        "arrayminus": [each.median - each.low if each and each.low else None for each in found],
    }


def _warnings_of(results: Iterable[Result]) -> list[str]:
    """What must be said wherever the figures of these programs are shown, under each config."""
    lines = (f"{r.config}: {line}" for r in results if r.program for line in r.program.warnings)
    return sorted(set(lines))
