"""The slowest kinds of operator in a profile, as bars."""

from collections.abc import Sequence

from coldlap.core.words import counted, with_interval
from coldlap.experiments.profile.answer import Operator, Profile
from coldlap.web.charts import figure as f

MOST_BARS = 15


def profile_figure(profile: Profile) -> f.Json:
    every = sorted((op for side in profile.sides for op in side.operators), key=lambda op: -op.ms)
    kinds = list(dict.fromkeys((op.name, op.delegated) for op in every))[:MOST_BARS]
    if profile.b:
        groups = [("A", profile.operators), ("B", profile.b.operators)]
    else:
        delegated = tuple(each for each in profile.operators if each.delegated)
        groups = [("delegated", delegated), ("not delegated", tuple(profile.not_delegated))]
    names: f.Json = {
        "tickvals": list(range(len(kinds))),
        "ticktext": [f.name(name) for name, _ in kinds],
    }
    return f.figure_of(
        [_bars(index, label, operators, kinds) for index, (label, operators) in enumerate(groups)],
        110 + 24 * len(kinds) * len(profile.sides),
        barmode="group" if profile.b else "overlay",
        xaxis=f.axis("ms per inference"),
        yaxis=f.axis(autorange="reversed", showgrid=False, **names),
    )


def _bars(
    index: int, label: str, operators: Sequence[Operator], kinds: list[tuple[str, bool]]
) -> f.Json:
    shown = [each for each in operators if (each.name, each.delegated) in kinds]
    points = [(op.ms, kinds.index((op.name, op.delegated)), _said(op), None) for op in shown]
    interval = {
        "array": [each.high and each.high - each.ms for each in shown],
        "arrayminus": [each.low and each.ms - each.low for each in shown],
    }
    bars = f.trace(
        label,
        points,
        type="bar",
        orientation="h",
        marker={"color": f.colour(index), "pattern": {"shape": "/" * index, "solidity": 0.8}},
        error_x=interval | {"color": "var(--text)", "thickness": 1, "width": 3},
    )
    del bars["mode"]
    return bars


def _said(operator: Operator) -> str:
    return f.text(
        operator.name,
        "delegated" if operator.delegated else "not delegated",
        f"{with_interval(operator.time, 'ms')} in {counted(operator.calls, 'call')}",
    )
