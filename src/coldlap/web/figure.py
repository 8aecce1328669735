"""What all plotly.js figures share. A colour is a CSS variable, so that it follows the theme."""

import html
from collections.abc import Sequence
from typing import Any

from coldlap.core.metric import metric_of
from coldlap.web.wording import utc

Json = dict[str, Any]

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "star", "triangle-down", "pentagon")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_COLOURS = 6
_LONGEST = 26


def text(*lines: object) -> str:
    """plotly.js reads tags in every text that it draws."""
    return "<br>".join(html.escape(str(line), quote=False) for line in lines if line)


def name(words: str) -> str:
    """A long one would leave a phone's screen no room for the plot."""
    return text(words if len(words) <= _LONGEST else f"{words[: _LONGEST - 8]}…{words[-7:]}")


def date(at: float) -> str:
    return f"{utc(at):%Y-%m-%d %H:%M:%S}"


def colour(index: int) -> str:
    return f"var(--line{index % _COLOURS})"


def marker(index: int, size: float = 6) -> Json:
    """Each line has a shape as well as a colour."""
    return {"color": colour(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": size}


def dashed(index: int) -> Json:
    return {"color": colour(index), "dash": _DASHES[index % len(_DASHES)], "width": 1.5}


def axis(title: str = "", **more: Any) -> Json:
    return {
        "title": {"text": text(title), "standoff": 8},
        "gridcolor": "var(--grid)",
        "linecolor": "var(--border)",
        "zeroline": False,
        "automargin": True,
    } | more


def metric_axis(name: str, **more: Any) -> Json:
    metric = metric_of(name)
    return axis(f"{metric.label} ({metric.unit})" if metric.unit else metric.label, **more)


def trace(label: str, points: Sequence[tuple[Any, Any, str, str | None]], **more: Any) -> Json:
    """Each point is x, y, what hovering says, and where a click leads."""
    xs, ys, said, links = zip(*points, strict=True) if points else ((), (), (), ())
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name(label),
        "x": xs,
        "y": ys,
        "hovertext": said,
        "hoverinfo": "text",
        "customdata": links,
    } | more


def level(y: float, label: str, **more: Any) -> Json:
    """A horizontal line to measure against."""
    return {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": y,
        "y1": y,
        "line": {"color": "var(--muted)", "width": 1, "dash": "dash"},
        "label": {"text": text(label), "textposition": "start", "yanchor": "bottom"},
    } | more


def figure_of(traces: Sequence[Json], height: int = 380, **layout: Any) -> Json:
    shared = {
        "height": height,
        "margin": {"l": 8, "r": 8, "t": 24, "b": 8},
        "paper_bgcolor": "var(--surface)",
        "plot_bgcolor": "var(--surface)",
        "font": {"color": "var(--muted)", "family": "var(--sans)", "size": 12},
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1.06, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {
            "bgcolor": "var(--surface)",
            "bordercolor": "var(--muted)",
            "font": {"color": "var(--text)"},
            "align": "left",
        },
        # A live figure keeps its zoom when it is drawn again.
        "uirevision": "kept",
    }
    return {"data": [each for each in traces if each["x"]], "layout": shared | layout}
