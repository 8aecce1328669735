"""The last resort: any table or JSON in which a row holds a whole job."""

from collections.abc import Iterator
from statistics import median
from typing import Any

from coldlap.core.base import Value
from coldlap.core.metric import metric_of
from coldlap.imports.cells import (
    BadRowError,
    Row,
    holds_objects,
    is_blank,
    is_number,
    outcome_of,
    quantity_in,
    samples_in,
)
from coldlap.imports.draft import SAMPLED_DRAFTS, Draft, are_all_apart
from coldlap.imports.names import LABELS, OUTCOMES, is_measurement
from coldlap.imports.plain import PlainTable, Plan, plan_columns
from coldlap.imports.source import Column, Source

PRIORITY = -100


def recognises(_source: Source) -> bool:
    return True


def read(source: Source) -> Iterator[Draft]:
    table = PlainTable(source, plan_columns)
    plans = table.plans.values()
    if {"laps", "trusted"} <= table.plans.keys():
        raise source.error("this is coldlap's JSON. Import `coldlap results --format csv` instead.")
    measured = [plan.name for plan in plans if plan.role in ("metric", "samples")]
    # Beside a list of objects that was left out, a bare number is more likely a count.
    if not source.hints.columns and any(holds_objects(c[0]) for c in table.filled.values() if c):
        measured = list(filter(is_measurement, measured))
    if table.plans and not measured:
        raise source.error(
            f"none of its columns ({', '.join(table.plans):.200}) could be a measurement. "
            "If one is, add --column NAME=metric."
        )
    source.columns = [_reported(plan) for plan in plans]
    sample: list[Draft] = []
    for row in _with_models(source, table):
        try:
            draft = _draft(table, row)
        except BadRowError as error:
            source.skip(row.line, str(error))
        else:
            if len(sample) < SAMPLED_DRAFTS:
                sample.append(draft)
            yield draft
    guessed = [plan.stored_as for plan in plans if plan.role == "parameter" and plan.is_guess]
    if are_all_apart(sample) and not are_all_apart(sample, ignoring=guessed):
        culprit = max(guessed, key=lambda name: len({each.params.get(name) for each in sample}))
        raise source.error(
            f"the column {culprit!r} would put every row in a series of its own, where no change "
            f"can be seen. Add --column '{culprit}=ignore', or say what it is, as in "
            f"--column '{culprit}=commit'. If that is intended, add --params '{culprit}'."
        )


def _reported(plan: Plan) -> Column:
    column = Column(name=plan.name, role="ignore" if plan.role == "count" else plan.role)
    if plan.role in ("metric", "samples"):
        _, unit, higher = metric_of(plan.stored_as)
        return column.but(stored_as=plan.stored_as, unit=unit or None, higher_is_better=higher)
    return column.but(stored_as=plan.stored_as) if plan.role == "parameter" else column


def _with_models(source: Source, table: PlainTable) -> Iterator[Row]:
    """The rows that name a model. A spreadsheet saves merged cells as blanks below one value."""
    model = None if source.hints.model else table.column_for("model")
    filled = [p.name for p in table.plans.values() if p.role in (*LABELS, "parameter", "time")]
    above: dict[str, Any] = {}
    blank: list[int] = []
    for line, cells in table.rows():
        if source.hints.blanks == "above":
            above |= {name: cells[name] for name in filled if cells.get(name) not in ("", None)}
            cells |= above
        if not model or not is_blank(cells.get(model)):
            yield Row(line, cells)
        elif source.hints.blanks or not any(map(is_number, cells.values())):
            source.skip(line, "names no model")
        elif len(blank) <= 10:
            blank.append(line)
    if blank:
        raise source.error(
            f"line {', '.join(map(str, blank[:10]))}{' and more' * (len(blank) > 10)}: no model is "
            "named. Add --blanks above to repeat the cells above, or --blanks skip."
        )


def _draft(table: PlainTable, row: Row) -> Draft:
    draft, figures = Draft(line=row.line), []
    for name, cell in row.cells.items():
        plan = table.plans[name]
        if plan.role == "ignore" or is_blank(cell) or cell == []:
            continue
        if plan.role in ("metric", "samples"):
            figures.append((plan, cell))
        else:
            _describe(draft, table, plan, cell, row.line)
    if table.is_dated and not draft.at:
        raise BadRowError("has no time, though other rows do; fill it in, or add --blanks above")
    if not draft.failure:
        for plan, cell in figures:
            _measure(draft, table, plan, cell, row.line)
        if not draft.metrics:
            raise BadRowError("has no metric")
    return draft


def _describe(draft: Draft, table: PlainTable, plan: Plan, cell: Any, line: int) -> None:
    if plan.role == "time":
        draft.at = table.dates.read(cell, line)
    elif plan.role == "parameter":
        draft.params[plan.stored_as] = _parameter(table, plan, cell, line)
    elif plan.role == "count":
        draft.counts[plan.name] = _parameter(table, plan, cell, line)
    elif plan.role in OUTCOMES:
        outcome, said = outcome_of(plan.role, plan.name, cell), f"Its {plan.name} is {cell!r:.200}."
        draft.failure = draft.failure or (said if outcome == "failed" else None)
        draft.doubt = draft.doubt or (said if outcome == "untrusted" else None)
    elif plan.role in ("job", "run") and is_number(cell):
        draft.about[plan.role] = f"{table.numbers.read(plan.name, cell, line)[0]:.0f}"
    else:
        draft.about[plan.role] = str(cell).strip()


def _parameter(table: PlainTable, plan: Plan, cell: object, line: int) -> Value:
    if (found := quantity_in(cell)) and not found.unit and not found.spread:
        value = table.numbers.read(plan.name, cell, line)[0]
        return int(value) if value.is_integer() else value
    text = str(cell).strip()
    return text.lower() if text.lower() in ("true", "false") else text


def _measure(draft: Draft, table: PlainTable, plan: Plan, cell: Any, line: int) -> None:
    if plan.role == "samples":
        values = [plan.figure(table.numbers, each, line)[0] for each in samples_in(cell) or [cell]]
        draft.metrics.setdefault(plan.stored_as, median(values))
        if plan.stored_as == "latency_ms":
            draft.samples_ms = values
    else:
        draft.metrics[plan.stored_as], spread = plan.figure(table.numbers, cell, line)
        if spread:
            draft.notes += (f"The file gives {plan.name} as {spread}.",)
