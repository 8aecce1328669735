"""The name and the unit under which a column of measurements is stored."""

from typing import Any

from coldlap.core.metric import HIGHER, LOWER, METRICS, MetricUnit, metric_of, unit_called, unit_in
from coldlap.imports.cells import Filled, Plan, samples_in
from coldlap.imports.names import (
    metric_in,
    metric_named,
)
from coldlap.imports.numbers import quantity_in


def plan_metric(
    name: str, said: str, cells: list[Any], earlier: dict[str, Plan], filled: Filled
) -> Plan:
    """A name that states its unit is kept. Otherwise the cells' unit, or the user's, joins it."""
    is_samples = said == "samples" or any(map(samples_in, cells))
    in_cells = [unit_called(q.unit) for cell in cells if (q := quantity_in(cell, name)) and q.unit]
    told = None if said in METRICS else unit_called(said)
    unit: MetricUnit | None = told or unit_in(name) or next(iter(in_cells), None)
    is_renamed = bool(unit and (told or is_samples or not unit_in(name)))
    stored_as = metric_in(unit, name) if unit and is_renamed else metric_named(name)
    if said in METRICS:
        stored_as, is_renamed, unit = said, True, unit or unit_in(said)
    elif not is_samples and _is_taken(stored_as, name, earlier, filled, is_renamed):
        stored_as = metric_in(unit, name, may_be_latency=False) if unit and is_renamed else name
    if said in ("higher", "lower") and metric_of(stored_as).higher_is_better != (said == "higher"):
        stored_as += HIGHER if said == "higher" else LOWER
    kept_in = unit_in(stored_as) if is_renamed else unit
    if len(set(in_cells)) > 1 and not (told or unit_in(name)):
        unit = None  # A bare number among them could be in any of their units.
    role = "samples" if is_samples else "metric"
    return Plan(name, role, stored_as, unit=unit, kept_in=kept_in)


def _is_taken(
    metric: str, name: str, earlier: dict[str, Plan], filled: Filled, is_renamed: bool
) -> bool:
    """Two columns never feed one metric, or a blank in one would look like a change."""
    rivals = [other for other in filled if other != name and filled[other]]
    if any(
        plan.role == "metric" and plan.stored_as == metric
        for plan in earlier.values()
        if plan.name in rivals
    ):
        return True
    return is_renamed and any(metric_named(other) == metric for other in rivals)
