"""A series over time, the list of changes, and one change with its evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from coldlap.core.change import Change
from coldlap.core.comparison import percent
from coldlap.core.metric import metric_of
from coldlap.core.result import Point
from coldlap.core.words import DAY_S, with_interval
from coldlap.store.changes import SEARCHED_POINTS
from coldlap.store.results import results_by_id
from coldlap.store.series import newest_points, oldest_points, points_by_id
from coldlap.web import figure as f
from coldlap.web.actions import obstacle
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging, moment, offset_of
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.svg import stretches
from coldlap.web.sweep_lines import varying_in
from coldlap.web.sweeps import relatives
from coldlap.web.wording import address, chosen_metric, in_order, stamp, utc

router = APIRouter()


_MOST_UNITS = 6
_MOST_LABELS = 8
_SHORTEST_S = 5
_LISTED = 12
_AROUND = 60


class Mark(NamedTuple):
    """A change point."""

    at: float
    label: str
    confirmed: bool


@router.get("/series/{series_id}")
def series_page(
    request: Request,
    site: Here,
    series_id: str,
    metric: str = "",
    unit: str = "",
    since: str = "",
    until: str = "",
    untrusted: Literal["", "hide"] = "",
) -> Response:
    series, search = site.series(series_id), site.changes()
    start, end = moment(since, "since"), moment(until, "until")
    points = newest_points(site.db, [series.id], SEARCHED_POINTS, since=start, until=end)[series.id]
    metrics = in_order(dict.fromkeys(name for point in points for name in point.metrics))
    metric = chosen_metric(metric, metrics)
    units = sorted({point.device for point in points if point.device})
    shown = [
        point
        for point in points
        if unit in ("", point.device)
        and not (untrusted and point.status == "measured" and not point.trusted)
    ]
    # The chart marks just what `coldlap changes` lists, whichever points it shows.
    changes = [change for change in search.changes if change.series == series.id]
    ids = [point.id for point in reversed(shown[-_LISTED:])]
    last = list(map(results_by_id(site.db, ids).__getitem__, ids))
    return render(
        request,
        "series.html",
        series=series,
        points=shown,
        metric=metric,
        metrics=metrics,
        units=units,
        changes=changes,
        search=search,
        last=last,
        firsts=site.firsts(changes),
        program=next((result.program for result in last if result.program), None),
        chart=shown and _trend(shown, metric, changes, units),
        older=len(points) == SEARCHED_POINTS and utc(points[0].ended_at).isoformat(),
        swept=varying_in(relatives(site.db, series)),
        obstacle=obstacle(site.lab, series),
    )


@router.get("/changes")
def changes_page(
    request: Request, site: Here, show: Literal["", "open", "all"] = "", page: PageNumber = 1
) -> Response:
    """It lists what `coldlap changes` lists, and with `all` what `--all` does."""
    found = site.changes()
    listed = [
        change
        for change in reversed(found.changes)
        if (show == "all" or change.status != "dismissed")
        and not (show == "open" and change.acknowledged_at)
    ]
    shown = listed[offset_of(page) :][:PAGE_SIZE]
    return render(
        request,
        "changes.html",
        changes=shown,
        firsts=site.firsts(shown),
        total=len(listed),
        search=found,
        paging=Paging(page, len(listed) > page * PAGE_SIZE),
    )


@router.get("/changes/{change_id}")
def change_page(request: Request, site: Here, change_id: str) -> Response:
    change = site.change(change_id)
    at = change.at.timestamp()
    before = newest_points(site.db, [change.series], _AROUND, until=at)[change.series]
    points = [*before, *oldest_points(site.db, change.series, _AROUND, since=at)]
    chart = _trend(points, change.metric, [change])
    ends = points_by_id(site.db, (change.span.old, change.span.new))
    commits = [ends[each].commit for each in (change.span.old, change.span.new)]
    first = site.firsts([change]).get(change.result)
    return render(request, "change.html", change=change, first=first, chart=chart, commits=commits)


def _trend(
    points: Sequence[Point], metric: str, changes: Sequence[Change], units: Sequence[str] = ()
) -> f.Json:
    """With all of the series' `units`, each keeps its look when the others are filtered out."""
    joined = stretches(points, lambda point: point.trusted and metric in point.metrics)
    untrusted = [p for p in points if metric in p.metrics and not p.trusted]
    hollow = {"symbol": "circle-open", "color": "var(--text)", "size": 9, "line": {"width": 1.5}}
    traces = [
        *_band(joined, metric),
        *_units([point for stretch in joined for point in stretch], metric, units),
        f.trace("untrusted", [_dot(point, metric) for point in untrusted], marker=hollow),
        _rug(points, "failed", {"symbol": "x", "color": "var(--bad)", "size": 9}),
        _rug(points, "skipped", {"symbol": "square-open", "color": "var(--muted)", "size": 7}),
    ]
    start, end = points[0].ended_at - 1, points[-1].ended_at + 1
    marks = [m for each in changes if (m := _mark_of(each, metric)) and start <= m.at <= end]
    labelled = sorted(marks, key=lambda mark: (mark.confirmed, mark.at))[-_MOST_LABELS:]
    return f.figure_of(
        traces,
        420,
        xaxis=f.axis("UTC", type="date", tickangle=0, anchor="free", position=0, **_span(points)),
        yaxis=f.metric_axis(metric, domain=[0.08, 1]),
        # What has no value lies in a strip of its own, and never at 0.
        yaxis2={"domain": [0, 0.07], "visible": False, "fixedrange": True},
        shapes=[_line(mark) for mark in marks],
        annotations=[_label(mark) for mark in labelled],
    )


def _span(points: Sequence[Point]) -> f.Json:
    """Around a single moment, plotly.js would draw an axis in fractions of a millisecond."""
    if points[-1].ended_at - points[0].ended_at >= _SHORTEST_S:
        return {}
    return {"range": [f.date(points[0].ended_at - DAY_S), f.date(points[-1].ended_at + DAY_S)]}


def _dot(point: Point, metric: str | None) -> tuple[str, float, str, str]:
    value = point.metrics.get(metric or "")
    said = f.text(
        with_interval(value, metric_of(metric or "").unit) if value else point.status,
        stamp(point.ended_at),
        point.device,
        point.commit and f"commit {point.commit[:12]}",
    )
    return f.date(point.ended_at), value.median if value else 0, said, address("results", point.id)


def _band(joined: Sequence[Sequence[Point]], metric: str) -> Iterator[f.Json]:
    outline: list[tuple[str | None, float | None]] = []
    line: list[tuple[str | None, float | None]] = []
    for stretch in joined:
        values = [(f.date(point.ended_at), point.metrics[metric]) for point in stretch]
        known = [(at, value) for at, value in values if value.low is not None]
        if known:
            lows = [(at, value.low) for at, value in reversed(known)]
            outline += [*((at, value.high) for at, value in known), *lows, (None, None)]
        line += [*((at, value.median) for at, value in values), (None, None)]
    quiet = {"type": "scatter", "mode": "lines", "hoverinfo": "skip"}
    band = {"fill": "toself", "fillcolor": "var(--band)", "line": {"color": "var(--band)"}}
    thread = {"line": {"color": "var(--faint)", "width": 1}, "showlegend": False}
    for pairs, style in ((outline, band | {"name": "95 % interval"}), (line, thread)):
        yield quiet | style | {"x": [x for x, _ in pairs], "y": [y for _, y in pairs]}


def _units(points: Sequence[Point], metric: str, units: Sequence[str]) -> Iterator[f.Json]:
    """A public fleet lends another phone each time, and those share one look."""
    seen = Counter(point.device for point in points)
    named = sorted((unit for unit, _ in seen.most_common(_MOST_UNITS)), key=str)
    size = 7 if len(points) < 120 else 5.5
    order = units if len(units) <= _MOST_UNITS and set(named) <= set(units) else named
    for index, unit in enumerate(order):
        dots = [_dot(point, metric) for point in points if point.device == unit]
        yield f.trace(unit or "trusted", dots, marker=f.marker(index, size))
    others = [_dot(point, metric) for point in points if point.device not in named]
    yield f.trace("other units", others, marker={"color": "var(--muted)", "symbol": "cross"})


def _rug(points: Sequence[Point], status: str, marker: f.Json) -> f.Json:
    dots = [_dot(point, None) for point in points if point.status == status]
    return f.trace(status, dots, marker=marker, yaxis="y2")


def _line(mark: Mark) -> f.Json:
    dash = "solid" if mark.confirmed else "dot"
    place = {"x0": f.date(mark.at), "x1": f.date(mark.at), "yref": "paper", "y0": 0, "y1": 1}
    return place | {"type": "line", "line": {"color": "var(--text)", "width": 1, "dash": dash}}


def _label(mark: Mark) -> f.Json:
    place = {"x": f.date(mark.at), "yref": "paper", "y": 1, "yanchor": "bottom", "xanchor": "right"}
    return place | {
        "text": f.text(mark.label),
        "showarrow": False,
        "font": {"color": "var(--text)"},
    }


def _mark_of(change: Change, metric: str) -> Mark | None:
    ratio = change.ratio if metric == change.metric else change.also.get(metric)
    if not ratio or change.status == "dismissed":
        return None
    confirmed = change.status == "confirmed"
    if confirmed and change.confirmation and metric == change.metric:
        ratio = change.confirmation.ratio
    return Mark(change.at.timestamp(), percent(ratio) + ("" if confirmed else "?"), confirmed)
