"""Finds the JSON objects in a text: one, a list, one on each line, or any mix amid other lines."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from coldlap.imports.names import fold, is_measurement, role_of
from coldlap.imports.rows import Row

MAX_DEPTH = 20
_BETWEEN = re.compile(r"[\s\[\],\x1e]*")
_LINE = re.compile(".*")
_OPENING = re.compile(r"""^[ \t\[\x1e]*\{\s*(["'}]|//|/\*)""", re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)
_WRAPPERS = ("data", "results", "records", "rows", "benchmarks")
_SHARED = ("time", "commit", "branch", "repo", "model", "config", "pool", "device", "os")


def has_objects(text: str) -> bool:
    return "{" in text and bool(_OPENING.search(text))


def read_objects(text: str, skip: Callable[[int, str], None]) -> Iterator[Row]:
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
    """What is indented below a broken object is part of it, and must not be read as rows."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    depth = len(before) if before.isspace() else 0
    return _past(re.compile(rf".*(\n[ \t]{{{depth + 1},}}.*|\n\s*\}}.*)*"), text, start)


def rows_within(row: Row) -> list[Row]:
    """The rows of an answer such as `{"data": [...]}`, with the time or commit that it gives all.

    What else stands around them describes a machine or a tool, and is no measurement.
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
