"""The pairs of a comparison, against its margin."""

from coldlap.core.comparison import Comparison, percent
from coldlap.core.metric import metric_of
from coldlap.web.charts import figure as f


def pairs_figure(comparison: Comparison) -> f.Json:
    metric, margin = comparison.headline.metric, 100 * comparison.margin
    dots: dict[bool, list[tuple[int, float, str, None]]] = {False: [], True: []}
    for number, pair in enumerate(comparison.pairs, 1):
        if ratio := pair.ratios.get(metric):
            said = f.text(f"pair {number}: {percent(ratio)}", *pair.marks)
            dots[bool(pair.marks)].append((number, 100 * (ratio - 1), said, None))
    marked = {"color": "var(--warn)", "symbol": "x", "size": 8}
    within = {"type": "rect", "y0": -margin, "layer": "below", "line": {"width": 0}}
    return f.figure_of(
        [
            f.trace("pair", dots[False], marker=f.marker(0, 8)),
            f.trace("marked", dots[True], marker=marked),
        ],
        320,
        xaxis=f.axis("pair", showgrid=False),
        yaxis=f.axis(f"{metric_of(metric).label}, B against A", ticksuffix=" %"),
        shapes=[
            f.level(margin, "the margin", fillcolor="var(--band)", **within),
            f.level(100 * (comparison.headline.ratio - 1), "median"),
        ],
    )
