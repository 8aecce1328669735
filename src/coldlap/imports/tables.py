"""Finds the table in a text: its separator, its header below any title, and its rows."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from coldlap.imports.names import fold, is_known
from coldlap.imports.numbers import is_number
from coldlap.imports.rows import Row

_ALIGNED = "  "
_SEPARATORS = (",", ";", "\t", "|", " ", _ALIGNED)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|average|avg|mean|median|min|max", re.IGNORECASE)
_RULE = re.compile(r"```\w*|:?[-=─]{3,}:?|:-+:?|-+:")
_MARKUP = re.compile(r"^(\*\*|`)(.+)\1$")
_NO_NAME = re.compile(
    r"nan|n/a|-?inf(inity)?|#[\w/]+[!?]|\d+[-./]\d+[-./]\d+([T ].*)?", re.IGNORECASE
)
_SEARCHED_ROWS = 200


class Layout(NamedTuple):
    fit: tuple[float, ...]
    separator: str
    header_line: int
    header: list[str]

    @property
    def is_certain(self) -> bool:
        """Lines of a log may happen to fit a header, but not one with names that we know."""
        is_delimited = self.separator.strip(" ") and len(self.header) > 1
        return bool(is_delimited) and self.header_line <= 10 and any(map(is_known, self.header))


def find_layout(text: str) -> Layout | None:
    lines = list(islice(io.StringIO(text), 10 * _SEARCHED_ROWS))
    layouts = [layout for separator in _SEPARATORS for layout in _layouts(lines, separator)]
    return max(layouts, key=lambda layout: layout.fit, default=None)


def read_rows(
    lines: Iterator[str], layout: Layout, skip: Callable[[int, str], None]
) -> Iterator[Row]:
    _, separator, header_line, header = layout
    for line, above in enumerate(islice(lines, header_line - 1), 1):
        if above.strip(f" \n{separator}"):
            skip(line, "stands above the header")
    first_name = fold(next(filter(None, header)))
    for line, cells in islice(_split(lines, separator, header_line), 1, None):
        if problem := _problem(header, first_name, cells):
            skip(line, problem)
        else:
            named = dict(zip(header, cells, strict=False))
            named.pop("", None)
            yield Row(line, named)


def _problem(header: list[str], first_name: str, cells: list[str]) -> str | None:
    first = cells[0] or next(filter(None, cells))
    if fold(first) == first_name and list(map(fold, _names(cells))) == list(map(fold, header)):
        return "repeats the header"
    if first[0] == "#" and first == cells[0] and not first[1:].isdigit():
        return "is a comment"
    if _SUMMARY.fullmatch(first):
        return "sums up other rows"
    if not _fits(header, cells):
        return f"does not have the header's {len(header)} cells, but {len(cells)}"
    return None


def _fits(header: list[str], cells: list[str]) -> bool:
    return len(cells) >= len(header) and not any(cells[len(header) :])


def _layouts(lines: list[str], separator: str) -> Iterator[Layout]:
    """Each line that could be the header, with how well the lines below it fit."""
    rows = list(islice(_split(lines, separator, 1), _SEARCHED_ROWS))
    numeric = [any(map(is_number, cells)) for _, cells in rows]
    is_spaces = not separator.strip(" ")
    for at, (line, cells) in enumerate(rows):
        header = _names(cells)
        if numeric[at] or any(map(_NO_NAME.fullmatch, header)):
            continue
        fitting = [
            has_number and _fits(header, below)
            for (_, below), has_number in zip(rows[at + 1 :], numeric[at + 1 :], strict=True)
        ]
        # Prose splits at spaces too, so spaces must fit nearly all lines, and fit them far better.
        if sum(fitting) > (0.8 * (len(rows) - 1) if is_spaces else 0):
            named = len(set(filter(None, header)))
            weight = min(named, 1.5) if is_spaces else named
            fit = (sum(fitting) * weight, named, sum(map(is_known, header)), fitting[0])
            yield Layout(fit, separator, line, header)


def _split(lines: Iterable[str], separator: str, line: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something. A quote that is never closed takes no other line with it."""
    rest = iter(lines)
    if separator == _ALIGNED:
        rest, separator = (re.sub(r" {2,}", "\t", each.strip(" ")) for each in rest), "\t"
    again: deque[str] = deque()
    taken: list[str] = []

    def fed() -> Iterator[str]:
        while (text := again.popleft() if again else next(rest, None)) is not None:
            taken.append(text)
            yield text

    while True:
        try:
            for cells in csv.reader(fed(), delimiter=separator, skipinitialspace=True, strict=True):
                if cells := _tidied(cells, separator):
                    yield line, cells
                line += len(taken)
                taken.clear()
            return
        except csv.Error:
            cells = [re.sub(r'^\s*"(.*)"\s*$', r"\1", each) for each in taken[0].split(separator)]
            if cells := _tidied(cells, separator):
                yield line, cells
            line += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _tidied(cells: list[str], separator: str) -> list[str]:
    """Empty for a row of blanks, or the rule below a header."""
    cells = list(map(str.strip, cells))
    if separator == "|":
        cells = [_MARKUP.sub(r"\2", cell) for cell in cells]
    return [] if all(map(_RULE.fullmatch, filter(None, cells))) else cells


def _names(cells: list[str]) -> list[str]:
    last = max(at for at, cell in enumerate(cells) if cell)
    return [re.sub(r"\s*\n\s*", " ", cell) for cell in cells[: last + 1]]
