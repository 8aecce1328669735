"""A column's plan, and the figures that its cells give by it."""

import json
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

from coldlap.core.base import Value
from coldlap.core.metric import MetricUnit, metric_of, unit_called
from coldlap.imports.numbers import Numbers, is_number, quantity_in
from coldlap.imports.report import Column
from coldlap.imports.rows import BadRowError

Filled = dict[str, list[Any]]
"""Each column's first cells that are not blank."""


class Plan(NamedTuple):
    name: str
    role: str
    """As `--column` takes it, or `count` for numbers that only tell one row from another."""
    stored_as: str
    unit: MetricUnit | None = None
    """Of the cells that state none."""
    kept_in: MetricUnit | None = None
    is_guess: bool = False

    def reported(self) -> Column:
        if self.role in ("metric", "samples"):
            metric = metric_of(self.stored_as)
            return Column(
                name=self.name,
                role=self.role,
                stored_as=self.stored_as,
                unit=metric.unit or None,
                higher_is_better=metric.higher_is_better,
            )
        stored_as = self.stored_as if self.role == "parameter" else None
        role = "ignore" if self.role == "count" else self.role
        return Column(name=self.name, role=role, stored_as=stored_as)

    def figure(self, numbers: Numbers, cell: object, line: int) -> tuple[float, str | None]:
        """In the unit in which the column is kept, and any ± as it was written."""
        value, beside = numbers.read(self.name, cell, line)
        unit = unit_called(beside.unit) if beside and beside.unit else self.unit
        if unit is not self.kept_in:
            if not unit:
                raise BadRowError(f"{self.name} is {cell!r:.40}; add its unit, as the rest vary")
            if not self.kept_in or _kind(unit) != _kind(self.kept_in):
                raise BadRowError(f"{self.name} is {cell!r:.40}, in another unit than the rest")
            value = rescaled(value, unit.factor / self.kept_in.factor)
        return value, str(cell) if beside and beside.spread else None

    def samples(self, numbers: Numbers, cell: object, line: int) -> tuple[float, list[float]]:
        """Their median, and all of them."""
        listed: Sequence[object] = samples_in(cell)
        values = [self.figure(numbers, each, line)[0] for each in listed or [cell]]
        return median(values), values


def samples_in(cell: object) -> list[Any]:
    """A list of numbers, or JSON for one. Empty for any other cell."""
    if isinstance(cell, str) and cell.startswith("["):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            return []
    found = [each for each in cell if each is not None] if isinstance(cell, list) else []
    return found if all(map(is_number, found)) else []


def parameter_in(plan: Plan, numbers: Numbers, cell: object, line: int) -> Value:
    if (found := quantity_in(cell)) and not found.unit and not found.spread:
        value = numbers.read(plan.name, cell, line)[0]
        return int(value) if value.is_integer() else value
    text = str(cell).strip()
    return text.lower() if text.lower() in ("true", "false") else text


def rescaled(value: float, factor: float) -> float:
    """Without the stray last digit that would make 8000 ns 0.008000000000000002 ms."""
    return value if factor == 1 else float(f"{value * factor:.15g}")


def _kind(unit: MetricUnit) -> str:
    return unit.suffix.removeprefix("tokens_")
