"""What one cell says on its own: nothing, a quantity, a list of samples or an outcome."""

import json
import math
import re
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from coldlap.core.metric import unit_called

_BLANK = re.compile(r"|n/?a|#n/a|nan|null|none|nil|\\n|[-–—]+|\?", re.IGNORECASE)
_GAPS = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_QUANTITY = re.compile(
    r"(?P<digits>[-+]?[\d.,]+(?:[eE][-+]?\d+)?)\s*(?P<unit>[a-zA-Zμ°%/]{1,12})?"
    r"(?:\s*\(?\s*(?:±|\+/-|\+-)\s*(?P<spread>[\d.,]+(?:\s*%)?)\s*(?P<last>[a-zA-Zμ/]{1,12})?\)?)?"
)
_SHAPES = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+)(?:[{point}]\d*)?"
        rf"|[{point}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}
_YES, _NO = r"true|yes|y|1(\.0)?", r"false|no|n|0(\.0)?"
_WORDS = {
    "measured": r"(ok(ay)?|pass(ed)?|success(ful)?|succeeded|measured|done|completed?|finished"
    r"|valid|good|trusted|green|no errors?|true|yes|[✓✔✅])\W*$",
    "failed": r".*(fail|error|crash|time[d _-]*out|\boom\b|out of memory|killed|abort|segfault"
    r"|exception)|(false|no|nok|not ok|red|[✗✘❌])\W*$",
    "untrusted": r"throttled|untrusted|invalid|flaky|unstable|noisy|warn",
    "unfinished": r"skip|cancel|pending|running|queued|not[ _]run|unsupported|incomplete",
}


class Row(NamedTuple):
    """A row of a table, or an object of a JSON file."""

    line: int
    cells: dict[str, Any]


class BadRowError(ValueError):
    """One row cannot be read. The others can."""


class Quantity(NamedTuple):
    digits: str
    unit: str | None = None
    spread: str | None = None


def is_blank(cell: object) -> bool:
    """Whether the value is missing, which is never the same as 0."""
    if isinstance(cell, str):
        return len(text := cell.strip()) < 9 and _BLANK.fullmatch(text) is not None
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def quantity_in(cell: object, column: str = "") -> Quantity | None:
    """The number in a cell. Its unit must be a known one, or the last word of the column's name."""
    if not isinstance(cell, str):
        is_figure = isinstance(cell, int | float) and not isinstance(cell, bool)
        return Quantity(str(cell)) if is_figure else None
    # A spreadsheet guards a number as ="12" or '12.
    text = normalize("NFKC", cell).strip().lstrip("='").strip('"')
    found = _QUANTITY.fullmatch(_GAPS.sub("", text).replace("\u2212", "-"))
    if not found or not marks_fitting(found["digits"]):
        return None
    if (unit := found["unit"] or found["last"]) and not unit_called(unit):
        if re.split(r"[\W_]+", column.lower().rstrip(")] "))[-1] != unit.lower().lstrip("°"):
            return None
        unit = None
    return Quantity(found["digits"], unit, found["spread"])


def is_number(cell: object, column: str = "") -> bool:
    return quantity_in(cell, column) is not None


def marks_fitting(digits: str) -> list[str]:
    """The decimal marks, `point` or `comma`, with which these digits are a number."""
    return [mark for mark, shape in _SHAPES.items() if shape.fullmatch(digits)]


def samples_in(cell: object) -> list[Any]:
    """The numbers of a list, or of JSON for one. Empty for any other cell."""
    if isinstance(cell, str) and cell.startswith("["):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            return []
    found = [each for each in cell if each is not None] if isinstance(cell, list) else []
    return found if all(map(is_number, found)) else []


def holds_objects(cell: object) -> bool:
    return isinstance(cell, list) and any(isinstance(each, dict) for each in cell)


def rescaled(value: float | str, factor: float) -> float:
    """Multiplies, without the stray last digit that would make 8000 ns 0.008000000000000002 ms."""
    return float(value) if factor == 1 else float(f"{float(value) * factor:.15g}")


def whole_or_text(cell: object) -> int | str:
    return int(text) if (text := str(cell)).isdecimal() else text


def outcome_of(role: str, column: str, cell: object) -> Literal["measured", "failed", "untrusted"]:
    """How a row ended. The role is `status` for words, `passed` if 1 is good, `error` if 0 is."""
    text = normalize("NFKC", str(cell)).strip().lower()
    if role == "error":
        return "measured" if re.fullmatch(f"{_NO}|ok|no error", text) else "failed"
    if role == "passed" and re.fullmatch(f"{_YES}|{_NO}", text):
        return "measured" if re.fullmatch(_YES, text) else "failed"
    match status_in(text):
        case "measured" | "failed" | "untrusted" as outcome:
            return outcome
        case "unfinished":
            raise BadRowError(f"{column} is {cell!r:.40}, so nothing was measured")
    raise BadRowError(
        f"{column} is {cell!r:.40}, which is neither success nor failure; write ok or failed"
    )


def status_in(cell: object) -> str | None:
    return next((key for key, words in _WORDS.items() if re.match(words, str(cell), re.I)), None)
