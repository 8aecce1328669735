"""Finds the steps and creeps in a table's `value` column."""

import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from coldlap.core.base import Record
from coldlap.core.errors import suggest
from coldlap.core.metric import unit_called, unit_in
from coldlap.imports.cells import BadRowError, Row, is_blank, is_number, outcome_of, quantity_in
from coldlap.imports.names import OUTCOMES, fold, role_of
from coldlap.imports.plain import Filled, PlainTable, Plan, guessed_role, stated_roles
from coldlap.imports.source import Hints, Skipped, Source
from coldlap.judge.creep import find_changes

_ISO_DAY = re.compile(r"\d{4}(-\d\d){1,2}")


class FileChange(Record):
    index: int
    """The row of the first point of the new level, counted from 0. A gap counts as a row."""
    ratio: float | None
    p: float
    line: int
    shape: Literal["step", "creep"] = "step"
    end_index: int | None = None
    """For a creep, `index` is the row where it began, and this is the row where it ended."""


class FileChanges(Record):
    changes: tuple[FileChange, ...]
    points: int
    skipped: tuple[Skipped, ...]


class _Point(NamedTuple):
    at: float
    """Unix seconds, or what else orders the rows."""
    row: int
    line: int
    value: float
    device: str | None


def changes_in_file(path: Path, hints: Hints | None = None) -> FileChanges:
    """Finds the changes. Times order the points, and each device gets an offset of its own."""
    source = Source(path, hints or Hints())
    table = PlainTable(source, _plans)
    points, causes = [], []
    for index, row in enumerate(table.rows()):
        try:
            points.append(_point(table, index, row))
        except BadRowError as error:
            source.skip(row.line, str(error))
            causes.append(f" Line {row.line}: {error}.")
    if not points:
        hint = " To take the rows in their order, add --column TIME=ignore." * table.is_dated
        raise source.error(f"no row gives a point.{''.join(causes[:1])}{hint}")
    points.sort()
    times_s = [point.at for point in points] if table.is_dated else None
    steps, creeps = find_changes([p.value for p in points], times_s, [p.device for p in points])

    def change(at: int, ratio: float | None, p: float, **more: object) -> FileChange:
        return FileChange(index=points[at].row, line=points[at].line, ratio=ratio, p=p, **more)

    found = [change(*step) for step in steps]
    found += [
        change(c.start, c.ratio, c.p, shape="creep", end_index=points[c.end].row) for c in creeps
    ]
    return FileChanges(
        changes=tuple(sorted(found, key=lambda each: each.index)),
        points=len(points),
        skipped=tuple(source.skipped()),
    )


def _plans(source: Source, filled: Filled) -> dict[str, Plan]:
    roles = {name: role for name, (role, _) in stated_roles(source, list(filled)).items()}
    for name, cells in filled.items():
        role = {"value": "metric", "unit": "device"}.get(fold(name)) or role_of(name)
        if role in OUTCOMES or (not role and guessed_role(source, name, cells) == "time"):
            role = guessed_role(source, name, cells) if name not in roles else None
            role = role if role in (*OUTCOMES, "time") else None
        if role == "time" and cells and _only_order(cells):
            role = "order"
        if role and name not in roles and role not in roles.values():
            roles[name] = role
    if not (value := next((name for name in roles if roles[name] == "metric"), None)):
        raise source.error(
            f"no column is called 'value'. Add --column NAME=metric. {suggest('value', filled)}"
        )
    beside = (unit_called(q.unit) for cell in filled[value] if (q := quantity_in(cell)) and q.unit)
    unit = unit_in(value) or next(beside, None)
    return {name: Plan(name, role, name, unit, unit) for name, role in roles.items()}


def _only_order(cells: list[Any]) -> bool:
    """Whether the cells give an order but no time, as steps, months or dates before 1990 do."""
    texts = [str(cell) for cell in cells]
    if all(map(_ISO_DAY.fullmatch, texts)):
        return any(len(text) < 10 or text < "1990" for text in texts)
    return all(is_number(text) and len(re.split("[.,]", text)[0]) < 8 for text in texts)


def _point(table: PlainTable, index: int, row: Row) -> _Point:
    at, value, device = float(index), 0.0, None
    for name, plan in table.plans.items():
        cell = row.cells.get(name)
        if is_blank(cell):
            if plan.role == "metric" or (plan.role in ("time", "order") and table.filled[name]):
                raise BadRowError(f"has no {'value' if plan.role == 'metric' else 'time'}")
        elif plan.role == "metric":
            value = plan.figure(table.numbers, cell, row.line)[0]
        elif plan.role == "time":
            at = table.dates.read(cell, row.line).timestamp()
        elif plan.role == "order" and not table.is_dated:
            day = _ISO_DAY.fullmatch(str(cell))
            digits = day[0].replace("-", "").ljust(8, "0") if day else cell
            at = table.numbers.read(name, digits, row.line)[0]
        elif plan.role == "device":
            device = str(cell)
        elif plan.role in OUTCOMES and outcome_of(plan.role, name, cell) != "measured":
            raise BadRowError(f"{name} is {cell!r:.40}")
    return _Point(at, index, row.line, value, device)
