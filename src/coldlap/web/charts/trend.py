"""A series over time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coldlap.core.metric import metric_of
from coldlap.core.result import Point
from coldlap.core.words import DAY_S, with_interval
from coldlap.web.charts import figure as f
from coldlap.web.charts.svg import stretches
from coldlap.web.wording import address, stamp

_MOST_UNITS = 6
_MOST_LABELS = 8
_SHORTEST_S = 5


class Mark(NamedTuple):
    """A change point."""

    at: float
    label: str
    confirmed: bool


def trend(
    points: Sequence[Point], metric: str, marks: Sequence[Mark], units: Sequence[str] = ()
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
    if not points or points[-1].ended_at - points[0].ended_at >= _SHORTEST_S:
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
