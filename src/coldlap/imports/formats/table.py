"""The last resort: any table or JSON in which a row holds a whole job."""

from collections.abc import Iterator
from typing import Any

from coldlap.imports.cells import Plan, parameter_in
from coldlap.imports.columns import LABELS
from coldlap.imports.draft import Draft
from coldlap.imports.guess import OUTCOMES, holds_objects
from coldlap.imports.names import is_measurement
from coldlap.imports.numbers import is_blank, is_number
from coldlap.imports.plain import PlainTable
from coldlap.imports.rows import BadRowError, Row
from coldlap.imports.series_count import SeriesCount
from coldlap.imports.source import Source
from coldlap.imports.status import outcome_of

PRIORITY = -100


def recognises(_source: Source) -> bool:
    return True


def read(source: Source) -> Iterator[Draft]:
    table = PlainTable(source)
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
    source.columns = [plan.reported() for plan in plans]
    count = SeriesCount(
        plan.stored_as for plan in plans if plan.role == "parameter" and plan.is_guess
    )
    for row in _with_models(source, table):
        try:
            draft = _draft(table, row)
        except BadRowError as error:
            source.skip(row.line, str(error))
        else:
            count.add(draft)
            yield draft
    if culprit := count.culprit():
        raise source.error(
            f"the column {culprit!r} would put every row in a series of its own, where no change "
            f"can be seen. Add --column '{culprit}=ignore', or say what it is, as in "
            f"--column '{culprit}=commit'. If that is intended, add --params '{culprit}'."
        )


def _with_models(source: Source, table: PlainTable) -> Iterator[Row]:
    """A spreadsheet saves merged cells as one value with blanks below it."""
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
        draft.params[plan.stored_as] = parameter_in(plan, table.numbers, cell, line)
    elif plan.role == "count":
        draft.counts[plan.name] = parameter_in(plan, table.numbers, cell, line)
    elif plan.role in OUTCOMES:
        outcome, said = outcome_of(plan.role, plan.name, cell), f"Its {plan.name} is {cell!r:.200}."
        draft.failure = draft.failure or (said if outcome == "failed" else None)
        draft.doubt = draft.doubt or (said if outcome == "untrusted" else None)
    elif plan.role in ("job", "run") and is_number(cell):
        draft.about[plan.role] = f"{table.numbers.read(plan.name, cell, line)[0]:.0f}"
    else:
        draft.about[plan.role] = str(cell).strip()


def _measure(draft: Draft, table: PlainTable, plan: Plan, cell: Any, line: int) -> None:
    if plan.role == "samples":
        middle, values = plan.samples(table.numbers, cell, line)
        draft.metrics.setdefault(plan.stored_as, middle)
        if plan.stored_as == "latency_ms":
            draft.samples_ms = values
    else:
        draft.metrics[plan.stored_as], spread = plan.figure(table.numbers, cell, line)
        if spread:
            draft.notes += (f"The file gives {plan.name} as {spread}.",)
