"""Finds the table in a text: its separator, its header below any title, and its rows."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from coldlap.imports.names import fold, is_known
from coldlap.imports.numbers import is_number, without_unit
from coldlap.imports.source import Row, Source

_SEPARATORS = (",", ";", "\t", "|", " ")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|average|avg|mean|median|min|max", re.IGNORECASE)
_UNIT = re.compile(r" ?(ms|s|[kMG]B)$")
_NO_NAME = re.compile(
    r"nan|n/a|-?inf(inity)?|#[\w/]+[!?]|\d+[-./]\d+[-./]\d+([T ].*)?", re.IGNORECASE
)
_SEARCHED_ROWS = 200


class Table(NamedTuple):
    separator: str
    header: list[str]
    rows: list[Row]


class _Layout(NamedTuple):
    fit: tuple[float, ...]
    separator: str
    header_line: int
    header: list[str]


def read_table(source: Source, text: str) -> Table:
    layouts = [layout for separator in _SEPARATORS for layout in _layouts(text, separator)]
    if not layouts:
        raise source.error(
            "found no JSON, no runner's log, and no header with rows of numbers below it."
        )
    _, separator, header_line, header = max(layouts, key=lambda layout: layout.fit)
    folded = [fold(name) for name in header if name]
    if twice := [name for name in header if name and folded.count(fold(name)) > 1]:
        raise source.error(f"line {header_line}: two columns are called {twice[0]!r}. Rename one.")
    rows = []
    # The lines above are left unparsed, since a quote in a title would swallow the header.
    lines = text.split("\n")
    for line, above in enumerate(lines[: header_line - 1], 1):
        if above.strip(f" {separator}"):
            source.skip(line, "stands above the header")
    for line, cells in _split("\n".join(lines[header_line:]), separator, header_line + 1):
        if problem := _problem(header, cells):
            source.skip(line, problem)
        else:
            rows.append(
                Row(line, {n: without_unit(n, c) for n, c in zip(header, cells, strict=False) if n})
            )
    return Table(separator, [name for name in header if name], rows)


def _problem(header: list[str], cells: list[str]) -> str | None:
    first = next(filter(None, cells))
    if [fold(cell) for cell in _trimmed(cells)] == [fold(name) for name in header]:
        return "repeats the header"
    if first.startswith("#") and first == cells[0] and not first[1:].isdigit():
        return "is a comment"
    if _SUMMARY.fullmatch(first):
        return "sums up other rows"
    if not len(_trimmed(cells)) <= len(header) <= len(cells):
        return f"does not have the header's {len(header)} cells, but {len(cells)}"
    return None


def _layouts(text: str, separator: str) -> Iterator[_Layout]:
    """Each line that could be the header, with how well the lines below it fit."""
    head = islice(enumerate(io.StringIO(text), 1), _SEARCHED_ROWS)
    rows = [row for line, content in head for row in _split(content, separator, line)]
    numeric = [any(is_number(_UNIT.sub("", cell)) for cell in cells) for _, cells in rows]
    for at, (line, cells) in enumerate(rows):
        header = _trimmed(cells)
        if numeric[at] or any(map(_is_a_value, header)):
            continue
        fitting = [
            len(_trimmed(below)) <= len(header) <= len(below) and has_number
            for (_, below), has_number in zip(rows[at + 1 :], numeric[at + 1 :], strict=True)
        ]
        # Prose splits at spaces too, so spaces must fit nearly all lines, and fit them far better.
        if sum(fitting) > (0.8 * (len(rows) - 1) if separator == " " else 0):
            named = len(set(filter(None, header)))
            weight = min(named, 1.5) if separator == " " else named
            fit = (sum(fitting) * weight, named, sum(map(is_known, header)), fitting[0])
            yield _Layout(fit, separator, line, header)


def _is_a_value(cell: str) -> bool:
    """A row whose numbers are all missing is no header."""
    return bool(_NO_NAME.fullmatch(cell))


def _split(text: str, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty. A row with an open quote takes no other line with it."""
    lines, at = text.split("\n"), 0
    while at < len(lines):
        rest = (f"{lines[i]}\n" for i in range(at, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error:
            cells, used = (
                [re.sub(r'^\s*"(.*)"\s*$', r"\1", c) for c in lines[at].split(separator)],
                1,
            )
        if any(cells := [cell.strip() for cell in cells]):
            yield first_line + at, cells
        at += used


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(at for at, cell in enumerate(cells) if cell) + 1]
