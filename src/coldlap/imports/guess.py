"""What a column is, by its name and by what it holds."""

import re
from collections.abc import Callable
from typing import Any

from coldlap.core.metric import METRICS
from coldlap.imports.cells import samples_in
from coldlap.imports.names import (
    fold,
    is_measurement,
    metric_named,
    role_of,
    role_of_numbers,
)
from coldlap.imports.numbers import is_number, quantity_in
from coldlap.imports.source import Source
from coldlap.imports.status import is_status

OUTCOMES = ("status", "passed", "error")
_HASH = re.compile(r"[0-9a-f]{7,40}(-dirty)?", re.IGNORECASE)
_UNIX_TIME_DIGITS = 9
_UNIX_TIME = re.compile(r"[12]\d{9}(\d{3})*(\.\d+)?")
_WHEN = re.compile(r"ts|when|.*(epoch|unix|timestamp|date).*|(start|end|creat|finish).*")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# With dots the year must be last and in full, or 14.1.23 and 2025.1.2 would be no versions.
_DATE = re.compile(
    r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-./])\d\d?\3(19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|([a-z]{{3,9}},? )?({_MONTH}\.? \d\d?,?|\d\d?[ -]{_MONTH})[ -]\d{{4}})(,? \d\d?:|T\d|$)",
    re.IGNORECASE,
)


def guessed_role(source: Source, name: str, cells: list[Any]) -> str:
    def most(test: Callable[[Any], object]) -> bool:
        return 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)

    role, is_numeric = role_of(name), most(lambda cell: is_number(cell, name))
    if role in OUTCOMES:
        role = _outcome(source, name, role, cells, is_numeric)
    if role == "time" and fold(name) in ("time", "testtime") and cells and most(_is_duration):
        role = None
    if role or not cells:
        return role or ("metric" if is_measurement(name) else "count")
    if role := _told_by_cells(name, cells):
        return role
    if most(samples_in):
        is_shape = all(re.fullmatch(r"[\d\s,\[\]]+", str(cell)) for cell in cells)
        is_named = is_measurement(name) or re.search("sample|time|runs|values|latenc", fold(name))
        return "text" if is_shape and not is_named else "samples"
    if is_numeric or metric_named(name) in METRICS:
        # A size such as 4 KiB is more often that of an input than a result.
        is_setting = fold(name) == "size" and not str(cells[0])[-1:].isdigit()
        return "text" if is_setting else role_of_numbers(name)
    if any(isinstance(cell, str) and "\n" in cell for cell in cells) or most(holds_objects):
        return "ignore"
    # One cell such as "failed" or "3.1 lightyears" must not turn a measurement into a parameter.
    return (
        "metric"
        if is_measurement(name) and any(re.match(r"\W*\d", str(c)) for c in cells)
        else "text"
    )


def _outcome(
    source: Source, name: str, role: str, cells: list[Any], is_numeric: bool
) -> str | None:
    """`result` may be a figure, `state` cold or warm, and `error` a distance."""
    are_whole = is_numeric and all(re.fullmatch(r"-?\d+(\.0)?", str(cell)) for cell in cells)
    if role != "status":
        return role if are_whole or not is_numeric else None
    if cells and are_whole and fold(name) == "status":
        raise source.error(
            f"the column {name!r} holds numbers. Add --column {name}=error if 0 means success, "
            f"or --column {name}=passed if 1 does."
        )
    return role if not cells or any(map(is_status, cells)) else None


def _told_by_cells(name: str, cells: list[Any]) -> str | None:
    if _are_commits(name, cells):
        return "commit"
    for role, test in (("time", _is_time), ("status", _says_outcome)):
        if 2 * sum(test(name, cell) for cell in cells) >= len(cells):
            return role
    return None


def _is_time(name: str, cell: object) -> bool:
    text = str(cell)
    return bool(_DATE.match(text) or (_UNIX_TIME.fullmatch(text) and _WHEN.fullmatch(fold(name))))


def _says_outcome(name: str, cell: object) -> bool:
    """Under any name, `pass` and `fail` do. `yes` and `done` need one such as `run_status`."""
    if fold(name).endswith(("status", "result", "outcome", "verdict")):
        return is_status(cell)
    return bool(re.fullmatch("ok|pass(ed)?|fail(ed|ure)?|success", str(cell), re.IGNORECASE))


def _are_commits(name: str, cells: list[Any]) -> bool:
    hashes = [cell for cell in cells if isinstance(cell, str) and _HASH.fullmatch(cell)]
    is_named = re.search("commit|git|sha|hash|rev", fold(name))
    has_letters = sum(not is_number(each) and not each.isalpha() for each in hashes)
    return len(hashes) >= 0.9 * len(cells) and bool(is_named or 2 * has_letters > len(cells))


def _is_duration(cell: object) -> bool:
    """A column called `time` may hold how long a thing took, and not when."""
    found = quantity_in(cell)
    return bool(found and len(re.split("[.,]", found.digits)[0]) < _UNIX_TIME_DIGITS)


def holds_objects(cell: object) -> bool:
    return isinstance(cell, list) and any(isinstance(each, dict) for each in cell)
