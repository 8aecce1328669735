"""Finds the steps in a table's `value` column."""

from pathlib import Path
from typing import NamedTuple

from coldlap.core.base import Record
from coldlap.core.errors import suggest
from coldlap.imports.dates import Dates
from coldlap.imports.names import fold, role_of
from coldlap.imports.numbers import Numbers, is_blank
from coldlap.imports.source import BadRowError, Hints, Row, Skipped, Source
from coldlap.imports.tables import read_table
from coldlap.stats.steps import find_steps


class FileChange(Record):
    index: int
    """The row of the first point of the new level, counted from 0. A gap counts as a row."""
    ratio: float | None
    p: float
    line: int


class FileChanges(Record):
    changes: tuple[FileChange, ...]
    points: int
    skipped: tuple[Skipped, ...]


class _Point(NamedTuple):
    at_s: float | None
    row: int
    value: float
    unit: str | None


def changes_in_file(path: Path, hints: Hints | None = None) -> FileChanges:
    """A column of times orders the points, and one of devices gives each unit its own offset."""
    source = Source(path, hints or Hints())
    separator, header, rows = read_table(source, source.text())
    points = _points(source, separator, header, rows)
    if not points:
        raise source.error("the value column holds no number.")
    timed = sorted((point.at_s, point) for point in points if point.at_s is not None)
    times_s = None
    if len(timed) == len(points):
        times_s, points = [at_s for at_s, _ in timed], [point for _, point in timed]
    steps = find_steps([p.value for p in points], times_s, [p.unit for p in points])
    found = ((points[step.at].row, step) for step in steps)
    return FileChanges(
        changes=tuple(
            FileChange(index=row, ratio=step.ratio, p=step.p, line=rows[row].line)
            for row, step in found
        ),
        points=len(points),
        skipped=tuple(source.skipped),
    )


def _points(source: Source, separator: str, header: list[str], rows: list[Row]) -> list[_Point]:
    columns = {role_of(name) or fold(name): name for name in reversed(header)}
    if "value" not in columns:
        raise source.error(f"no column is called 'value'. Rename one. {suggest('value', header)}")
    value, time = columns["value"], columns.get("time", "")
    unit = columns.get("device") or columns.get("unit", "")
    numbers = Numbers(source, ((line, cells[value]) for line, cells in rows), separator)
    dates = Dates(source, ((line, cells.get(time)) for line, cells in rows))
    points = []
    for row, (line, cells) in enumerate(rows):
        try:
            if is_blank(cells[value]):
                raise BadRowError("has no value")
            figure = numbers.read(value, cells[value])
        except BadRowError as error:
            source.skip(line, str(error))
        else:
            points.append(_Point(_seconds(dates, cells.get(time)), row, figure, cells.get(unit)))
    return points


def _seconds(dates: Dates, cell: object) -> float | None:
    try:
        return dates.read(cell).timestamp() if cell else None
    except BadRowError:
        return None
