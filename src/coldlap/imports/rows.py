"""Finds the rows in a text: those of a table below any title, or JSON objects amid other lines."""

import csv
import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from coldlap.imports.cells import Row, is_number
from coldlap.imports.names import fold, is_known, is_measurement, role_of

Skip = Callable[[int, str], None]
"""Takes the number of a line that is left out, and the reason."""

_ALIGNED = "  "
_SEPARATORS = (",", ";", "\t", "|", " ", _ALIGNED)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|average|avg|mean|median|min|max", re.IGNORECASE)
_RULE = re.compile(r"```\w*|:?[-=─]{3,}:?|:-+:?|-+:")
_MARKUP = re.compile(r"^(\*\*|`)(.+)\1$")
_NO_NAME = re.compile(
    r"nan|n/a|-?inf(inity)?|#[\w/]+[!?]|\d+[-./]\d+[-./]\d+([T ].*)?", re.IGNORECASE
)
_SEARCHED_ROWS = 200

MAX_DEPTH = 20
_BETWEEN = re.compile(r"[\s\[\],\x1e]*")
_LINE = re.compile(".*")
_OPENING = re.compile(r"""^[ \t\[\x1e]*\{\s*(["'}]|//|/\*)""", re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)
_WRAPPERS = ("data", "results", "records", "rows", "benchmarks")
_SHARED = ("time", "commit", "branch", "repo", "model", "config", "pool", "device", "os")


class Layout(NamedTuple):
    fit: tuple[float, ...]
    separator: str
    header_line: int
    header: list[str]

    @property
    def is_certain(self) -> bool:
        """Whether the header has known names. A log's lines may happen to fit any other."""
        is_delimited = self.separator.strip(" ") and len(self.header) > 1
        return bool(is_delimited) and self.header_line <= 10 and any(map(is_known, self.header))


def find_layout(text: str) -> Layout | None:
    """The separator and the header that fit the most rows, or None if the text has no table."""
    lines = list(islice(io.StringIO(text), 10 * _SEARCHED_ROWS))
    layouts = [layout for separator in _SEPARATORS for layout in _layouts(lines, separator)]
    return max(layouts, key=lambda layout: layout.fit, default=None)


def read_rows(lines: Iterator[str], layout: Layout, skip: Skip) -> Iterator[Row]:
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
    """The cells without padding or markup. Empty for a blank row, or the rule below a header."""
    cells = list(map(str.strip, cells))
    if separator == "|":
        cells = [_MARKUP.sub(r"\2", cell) for cell in cells]
    return [] if all(map(_RULE.fullmatch, filter(None, cells))) else cells


def _names(cells: list[str]) -> list[str]:
    last = max(at for at, cell in enumerate(cells) if cell)
    return [re.sub(r"\s*\n\s*", " ", cell) for cell in cells[: last + 1]]


def has_objects(text: str) -> bool:
    return "{" in text and bool(_OPENING.search(text))


def read_objects(text: str, skip: Skip) -> Iterator[Row]:
    """Each JSON object, whether alone, in a list, on a line of its own or amid other lines."""
    at, line = 0, 1
    while (start := _past(_BETWEEN, text, at)) < len(text):
        line += text.count("\n", at, start)
        if text[start] != "{":
            at = _past(_LINE, text, start)
            skip(line, "is not a JSON object")
            continue
        try:
            found, at = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large"
            skip(line, f"starts an object that is not valid JSON ({cause})")
            at = _past_object(text, start)
        else:
            if _is_deeper_than(MAX_DEPTH, found):
                skip(line, f"nests more than {MAX_DEPTH} deep")
            else:
                yield Row(line, found)
        line += text.count("\n", start, at)


def _is_deeper_than(levels: int, value: object) -> bool:
    if not isinstance(value, dict | list):
        return False
    inside = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_deeper_than(levels - 1, each) for each in inside)


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _past_object(text: str, start: int) -> int:
    """Where a broken object ends. What is indented below it must not be read as rows."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    depth = len(before) if before.isspace() else 0
    return _past(re.compile(rf".*(\n[ \t]{{{depth + 1},}}.*|\n\s*\}}.*)*"), text, start)


def rows_within(row: Row) -> list[Row]:
    """The rows of an answer such as `{"data": [...]}`, with the time or commit that it gives all.

    What else stands around them describes a machine or a tool, and is not a measurement.
    """
    lists = {key: value for key, value in row.cells.items() if _is_rows(value)}
    named = [key for key in lists if fold(key) in _WRAPPERS]
    has_figures = any(
        fold(key) == "metric" or is_measurement(key) for key in row.cells.keys() - lists
    )
    measured = [key for key in lists if any(map(_is_figure, lists[key][0].items()))]
    if not named and (len(measured) != 1 or has_figures):
        return [row]
    key = (named or measured)[0]
    shared = {
        name: cell
        for name, cell in flattened({k: v for k, v in row.cells.items() if k != key})
        if role_of(name) in _SHARED and isinstance(cell, str)
    }
    return [Row(row.line, cells | _lacking(shared, cells)) for cells in lists[key]]


def flattened(cells: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, cell in cells.items():
        if isinstance(cell, dict):
            yield from flattened(cell, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".strip(), cell


def _is_figure(item: tuple[str, object]) -> bool:
    name, cell = item
    return isinstance(cell, float) or (isinstance(cell, int) and is_measurement(name))


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _lacking(shared: dict[str, str], cells: dict[str, Any]) -> dict[str, str]:
    own = set(map(role_of, cells))
    return {name: cell for name, cell in shared.items() if role_of(name) not in own}
