"""Decides whether a step is one unit's doing."""

import math
from collections.abc import Sequence

from coldlap.core.comparison import higher_is_better
from coldlap.verdicts.history import FoundStep, History


def unit_to_blame(step: FoundStep, histories: Sequence[History]) -> str | None:
    """The unit on which every model moved at once, while no other unit of the pool did.

    A runtime that slows every model looks the same where there is no other unit to hold it
    against, so then the software must not have changed.
    """
    pool = [each for each in histories if each.series.pool == step.history.series.pool]
    moves = {
        unit: moved
        for unit in {unit for history in pool for unit in history.units}
        if (moved := _models_moved(step, unit, pool))
    }
    everything = [unit for unit, moved in moves.items() if len(moved) > 1 and all(moved.values())]
    if len(everything) != 1 or everything[0] not in step.history.units:
        return None
    model = step.history.series.model
    others = [
        moved[model] for unit, moved in moves.items() if unit != everything[0] and model in moved
    ]
    if any(others) or not (others or step.same_software):
        return None
    return everything[0]


def _models_moved(step: FoundStep, unit: str, pool: Sequence[History]) -> dict[str, bool]:
    """For each model measured on the unit around then, whether it went the step's way."""
    size = _worsening(step.metric, math.log(step.ratio))
    moved: dict[str, bool] = {}
    for history in pool:
        metrics = history.metrics
        for metric in [step.metric] if step.metric in metrics else metrics[:1]:
            if (shift := history.shift_at(step.first.ended_at, metric, unit)) is not None:
                model = history.series.model
                moved[model] = moved.get(model, False) or _worsening(metric, shift) / size > 1 / 3
    return moved


def _worsening(metric: str, log_ratio: float) -> float:
    return -log_ratio if higher_is_better(metric) else log_ratio
