"""A metric over a parameter."""

from collections.abc import Mapping

from coldlap.core.base import Value, describe
from coldlap.core.metric import metric_of
from coldlap.core.words import with_interval
from coldlap.web.charts import figure as f
from coldlap.web.views.builds import version_of
from coldlap.web.views.sweep import Cell, Sweep
from coldlap.web.wording import address, stamp

_WIDE = 16
"""Values that span this factor, as doublings do, are spaced by their logarithm."""
_MOST_TICKS = 16


def sweep_figure(sweep: Sweep) -> f.Json:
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
