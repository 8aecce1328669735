"""A tool's rows as the tool wrote them, also after a spreadsheet has saved them again."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from coldlap.imports.numbers import Numbers
from coldlap.imports.rows import BadRowError, Row
from coldlap.imports.source import Source


def keys_of(cells: dict[str, Any]) -> set[str]:
    return set(map(_snake_case, cells))


def tool_rows(source: Source, text: Collection[str]) -> Iterator[Row]:
    """With keys in snake case, and numbers as numbers except under the keys in `text`."""
    numbers = Numbers(
        source,
        lambda: ((line, cell) for line, cells in source.rows() for cell in cells.values()),
        may_be_european=source.separator == ";",
    )
    for line, cells in source.rows():
        typed = {_snake_case(key): cell for key, cell in cells.items()}
        for key in typed.keys() - text:
            with suppress(BadRowError):
                value, beside = numbers.read(key, typed[key], line)
                typed[key] = typed[key] if beside else int(value) if value.is_integer() else value
        yield Row(line, typed)


@lru_cache(maxsize=1024)
def _snake_case(key: str) -> str:
    return re.sub(r"\s+", "_", key.strip().lower())
