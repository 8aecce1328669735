"""Rows that hold a whole job each: the dashboard's CSV, and any sweep."""

from collections.abc import Iterator, Sequence
from typing import Any

from coldlap.core.base import Value
from coldlap.core.errors import suggest
from coldlap.core.metric import METRICS, Estimate
from coldlap.imports.dates import Dates
from coldlap.imports.draft import Draft
from coldlap.imports.names import fold, metric_named, role_of
from coldlap.imports.numbers import Numbers, is_blank, is_number
from coldlap.imports.source import BadRowError, Row, Source

_UNIX_TIME_DIGITS = 9


def read_wide(source: Source, rows: Sequence[Row], separator: str = "") -> Iterator[Draft]:
    rows = [Row(line, _with_one_time(dict(_flat(cells)))) for line, cells in rows]
    columns: dict[str, list[tuple[int, Any]]] = {}
    spelling: dict[str, str] = {}
    for line, cells in rows:
        for name, cell in cells.items():
            filled = columns.setdefault(spelling.setdefault(fold(name), name), [])
            if not is_blank(cell):
                filled.append((line, cell))
    roles = _roles(source, columns)

    def cells_of(*wanted: str) -> Iterator[tuple[int, Any]]:
        return (
            cell for name in columns if roles[fold(name)][0] in wanted for cell in columns[name]
        )

    numbers = Numbers(source, cells_of("metric", "param"), separator)
    dates = Dates(source, cells_of("time"))
    for line, cells in rows:
        try:
            yield _draft(cells, roles, numbers, dates)
        except BadRowError as error:
            source.skip(line, str(error))


def _draft(
    cells: dict[str, Any], roles: dict[str, tuple[str, str]], numbers: Numbers, dates: Dates
) -> Draft:
    draft = Draft()
    if {"laps", "trusted"} <= cells.keys():
        raise BadRowError("is a result of coldlap's; import `coldlap results --format csv` instead")
    for column, cell in cells.items():
        role, name = roles[fold(column)]
        if is_blank(cell) or role == "ignored":
            continue
        if role == "metric":
            kept = column if name in draft.metrics else name
            draft.metrics[kept] = Estimate(median=numbers.read(column, cell))
        elif role == "param":
            draft.params[name] = _param(name, cell, numbers)
        elif role == "time":
            draft.at = dates.read(cell)
        elif role in ("job", "run") and is_number(cell):
            draft.about[role] = f"{numbers.read(column, cell):.0f}"
        else:
            draft.about[role] = str(cell).strip()
    if not draft.metrics:
        raise BadRowError("has no metric")
    return draft


def _roles(source: Source, columns: dict[str, list[tuple[int, Any]]]) -> dict[str, tuple[str, str]]:
    """What each column is, and the name under which it is kept."""
    asked = {fold(name): name for name in source.hints.params or ()}
    is_dashboard = any(role_of(name) == "job" for name in columns)
    roles: dict[str, tuple[str, str]] = {}
    for name, filled in columns.items():
        cells = [cell for _, cell in filled]
        role = None if fold(name) == "time" and _are_durations(cells) else role_of(name)
        numeric = 2 * sum(map(is_number, cells)) >= len(cells)
        is_taken = any(role == other != "ignored" for other, _ in roles.values())
        if fold(name) in asked:
            roles[fold(name)] = ("param", asked.pop(fold(name)))
        elif role and not is_taken:
            roles[fold(name)] = (role, name)
        elif (numeric and not is_taken) or metric_named(name) in METRICS:
            roles[fold(name)] = ("metric", metric_named(name))
        elif source.hints.params is None and not is_taken and not is_dashboard:
            roles[fold(name)] = ("param", name)
        else:
            roles[fold(name)] = ("ignored", name)
            source.skip(None, f"the column {name!r} is no metric; name it in --params to keep it")
    for name in asked.values():
        raise source.error(f"--params names {name!r}, which no row has. {suggest(name, columns)}")
    return roles


def _are_durations(cells: Sequence[Any]) -> bool:
    """A column called `time` may hold how long a thing took, and not when."""
    digits = (str(cell).replace(",", ".").partition(".")[0] for cell in cells if is_number(cell))
    short = sum(len(each) < _UNIX_TIME_DIGITS for each in digits)
    return 2 * short > len(cells)


def _param(name: str, cell: Any, numbers: Numbers) -> Value:
    if is_number(cell):
        value = numbers.read(name, cell)
        return int(value) if value.is_integer() else value
    text = str(cell).strip()
    return text.lower() if text.lower() in ("true", "false") else text


def _flat(cells: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, cell in cells.items():
        if isinstance(cell, dict):
            yield from _flat(cell, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".strip(), cell


def _with_one_time(cells: dict[str, Any]) -> dict[str, Any]:
    """Joins a date and a time of day that stand in two columns."""
    named = {fold(name): name for name in cells}
    if {"date", "time"} <= named.keys() and ":" in str(cells[named["time"]]):
        cells[named["date"]] = f"{cells[named['date']]} {cells.pop(named['time'])}"
    return cells
