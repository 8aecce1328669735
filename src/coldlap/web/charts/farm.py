"""The farm's day: each unit's temperature, and what it was doing."""

from collections.abc import Sequence

from coldlap.core.words import span
from coldlap.web.charts import figure as f
from coldlap.web.views.farm import UnitDay
from coldlap.web.views.timeline import Activity, joined, unbroken

_PIXELS = 800
_CUT = {"fillmode": "overlay", "fgcolor": "var(--surface)", "size": 5}
_LOOKS: dict[Activity, f.Json] = {
    "idle": {"marker": {"color": "var(--border)"}, "width": 0.1},
    "measuring": {"marker": {"color": f.colour(0)}, "width": 0.7},
    "cooling": {"marker": {"color": f.colour(1), "pattern": _CUT | {"shape": "/"}}, "width": 0.45},
    "by hand": {"marker": {"color": f.colour(3), "pattern": _CUT | {"shape": "x"}}, "width": 0.7},
}


def timeline_figure(days: Sequence[UnitDay], start: float, end: float) -> f.Json:
    traces = []
    for activity, look in _LOOKS.items():
        spells = [
            (row, s)
            for row, day in enumerate(days)
            for s in joined(day.spells, activity, (end - start) / _PIXELS)
        ]
        bars = [
            (round(1000 * s.length_s), row, f"{activity}, {span(s.length_s)}", None)
            for row, s in spells
        ]
        starts = [round(1000 * spell.start) for _, spell in spells]
        bar = f.trace(activity, bars, type="bar", orientation="h", base=starts, **look)
        traces.append(bar | {"marker": look["marker"] | {"line": {"width": 0}}})
    rows = {"tickvals": list(range(len(days))), "ticktext": [f.name(day.id) for day in days]}
    return f.figure_of(
        traces,
        110 + 34 * len(days),
        barmode="overlay",
        xaxis=_time_axis(start, end),
        yaxis=f.axis("", **rows, range=[len(days) - 0.5, -0.5], showgrid=False, fixedrange=True),
    )


def temperature_figure(days: Sequence[UnitDay], start: float, end: float) -> f.Json:
    traces = []
    for index, day in enumerate(days):
        xs: list[int] = []
        ys: list[float | None] = []
        for run in unbroken(day.readings):
            xs += [round(1000 * reading.at) for reading in (*run, run[-1])]
            ys += [*(round(reading.celsius, 1) for reading in run), None]
        look = {"mode": "lines", "line": f.dashed(index), "hovertemplate": "%{y} °C at %{x|%H:%M}"}
        traces.append({"type": "scatter", "name": f.name(day.id), "x": xs, "y": ys} | look)
    limits = sorted({round(day.limit_c, 1) for day in days if day.limit_c and day.readings})
    return f.figure_of(
        traces,
        320,
        xaxis=_time_axis(start, end),
        yaxis=f.axis("°C"),
        shapes=[f.level(limit_c, f"limit {limit_c:g} °C") for limit_c in limits[:3]],
    )


def _time_axis(start: float, end: float) -> f.Json:
    return f.axis("UTC", type="date", tickangle=0, range=[f.date(start), f.date(end)])
