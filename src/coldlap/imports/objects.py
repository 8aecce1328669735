"""Finds the JSON objects in a text: one, a list, one on each line, or any mix amid other lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from coldlap.imports.names import fold
from coldlap.imports.source import Row, Source

MAX_DEPTH = 20
_BETWEEN = re.compile(r"[\s\[\],\x1e]*")
_OPENING = re.compile(r"""^[\s\[\x1e]*\{\s*(["'}]|//|/\*)""", re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)


def has_objects(text: str) -> bool:
    return bool(_OPENING.search(text))


def read_objects(source: Source, text: str) -> Iterator[Row]:
    at, line = 0, 1
    while (start := _past(_BETWEEN, text, at)) < len(text):
        line += text.count("\n", at, start)
        at = _past(re.compile(".*"), text, start)
        if text[start] != "{":
            source.skip(line, "is not a JSON object")
            continue
        try:
            found, at = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large"
            source.skip(line, f"starts an object that is not valid JSON ({cause})")
            at = _past_object(text, start)
        else:
            for cells in _unwrapped(found):
                if _is_deeper_than(MAX_DEPTH, cells):
                    source.skip(line, f"nests more than {MAX_DEPTH} deep")
                else:
                    yield Row(line, cells)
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


def _unwrapped(found: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of an answer such as `{"data": [...]}`."""
    for key, value in found.items():
        is_rows = isinstance(value, list) and all(isinstance(each, dict) for each in value)
        if is_rows and value and fold(key) in ("data", "results", "records", "rows"):
            return list(value)
    return [found]
