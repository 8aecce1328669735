"""A row of a table, or an object of a JSON file."""

from typing import Any, NamedTuple


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]


class BadRowError(ValueError):
    """One row cannot be read. The others can."""
