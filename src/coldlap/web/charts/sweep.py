"""A metric over a parameter."""

from coldlap.core.words import with_interval
from coldlap.web.charts import figure as f
from coldlap.web.views.sweep import Sweep
from coldlap.web.wording import address, metric_of

_WIDE = 16
"""Values that span this factor, as doublings do, are spaced by their logarithm."""
_MOST_TICKS = 16


def sweep_figure(sweep: Sweep) -> f.Json:
    unit, traces = metric_of(sweep.metric).unit, []
    numbers = [value for value in sweep.values if not isinstance(value, str)]
    numeric = len(numbers) == len(sweep.values)
    for index, (name, cells) in enumerate(sweep.lines.items()):
        dots, above, below = [], [], []
        for value, cell in cells.items():
            x, found = value if numeric else f.text(str(value)), cell.estimate
            said = f.text(name, f"{sweep.over}={value}", found and with_interval(found, unit))
            dots.append((x, found and found.median, said, address("series", cell.series.id)))
            above.append(found.high - found.median if found and found.high else None)
            below.append(found.median - found.low if found and found.low else None)
        bars = {"array": above, "arrayminus": below, "color": f.colour(index), "thickness": 1}
        style = {"marker": f.marker(index, 8), "line": f.dashed(index), "error_y": bars}
        traces.append(f.trace(name, dots, mode="lines+markers", **style))
    scale: f.Json = {"type": "category", "categoryarray": [f.text(str(v)) for v in sweep.values]}
    if numeric:
        scale = {"type": "log" if 0 < _WIDE * min(numbers) <= max(numbers) else "linear"}
        scale |= {"tickvals": numbers} if len(numbers) <= _MOST_TICKS else {}
    yaxis = f.metric_axis(sweep.metric, rangemode="tozero")
    return f.figure_of(traces, xaxis=f.axis(sweep.over, **scale), yaxis=yaxis)
