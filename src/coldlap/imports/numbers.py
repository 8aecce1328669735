"""Numbers as spreadsheets in any country write them, with a unit or a ± beside them."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

from coldlap.core.metric import unit_called
from coldlap.imports.rows import BadRowError

if TYPE_CHECKING:
    from coldlap.imports.source import Source

Cells = Callable[[], Iterable[tuple[int, object]]]
"""Reads a file's cells of one kind again, each with its line."""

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
_PLAIN = re.compile(r"\d+(?:\.(?:\d{1,2}|\d{4,}))?")
"""Most cells, which mean the same in every country."""
_VOTERS = 100_000


class Quantity(NamedTuple):
    digits: str
    unit: str | None = None
    spread: str | None = None


def is_blank(cell: object) -> bool:
    """Missing, which is never 0."""
    if isinstance(cell, str):
        return len(text := cell.strip()) < 9 and _BLANK.fullmatch(text) is not None
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def quantity_in(cell: object, column: str = "") -> Quantity | None:
    """A unit must be a known one, or the last word of the column's name."""
    if not isinstance(cell, str):
        is_figure = isinstance(cell, int | float) and not isinstance(cell, bool)
        return Quantity(str(cell)) if is_figure else None
    # A spreadsheet guards a number as ="12" or '12.
    text = normalize("NFKC", cell).strip().lstrip("='").strip('"')
    found = _QUANTITY.fullmatch(_GAPS.sub("", text).replace("\u2212", "-"))
    if not found or not any(shape.fullmatch(found["digits"]) for shape in _SHAPES.values()):
        return None
    if (unit := found["unit"] or found["last"]) and not unit_called(unit):
        if re.split(r"[\W_]+", column.lower().rstrip(")] "))[-1] != unit.lower().lstrip("°"):
            return None
        unit = None
    return Quantity(found["digits"], unit, found["spread"])


def is_number(cell: object, column: str = "") -> bool:
    return quantity_in(cell, column) is not None


class Numbers:
    """Reads the numbers of one file. The others settle what one such as 1,234 means."""

    def __init__(self, source: "Source", cells: Cells, *, may_be_european: bool = False) -> None:
        self._source, self._cells, self._may_be_european = source, cells, may_be_european
        self._stated = source.hints.decimal

    def read(self, name: str, cell: object, line: int = 0) -> tuple[float, Quantity | None]:
        """The value, and the quantity if a unit or a ± stands beside it."""
        if isinstance(cell, str) and self._stated != "comma" and _PLAIN.fullmatch(cell[:300]):
            return float(cell), None
        value, found = math.nan, quantity_in(cell, name)
        if found and not isinstance(cell, str):
            value = float(found.digits)
        elif found and (mark := self._mark_of(found.digits, line)):
            point, group = ".," if mark == "point" else ",."
            value = float(found.digits.replace(group, "").replace(point, "."))
        if not found or not math.isfinite(value):
            stated = f" with a decimal {self._stated}" if self._stated else ""
            raise BadRowError(f"{name} is {cell!r:.40}, which is not a finite number{stated}")
        return value, found if found.unit or found.spread else None

    def _mark_of(self, digits: str, line: int) -> str | None:
        fitting = _marks_fitting(digits)
        if self._stated:
            return self._stated if self._stated in fitting else None
        if len(fitting) == 1 or ("," not in digits and "." not in digits):
            return fitting[0]
        # 1.234 is taken at its word, unless something in the file points to Europe.
        if mark := self._voted or ("," not in digits and not self._may_be_european and "point"):
            return mark
        raise self._source.error(
            f"line {line}: {digits!r} could have a decimal mark or a thousands separator. "
            "Add --decimal point or --decimal comma."
        )

    @cached_property
    def _voted(self) -> str | None:
        votes = dict.fromkeys(_SHAPES, 0)
        for _, cell in islice(self._cells(), _VOTERS):
            found = quantity_in(cell) if isinstance(cell, str) else None
            if found and len(fitting := _marks_fitting(found.digits)) == 1:
                votes[fitting[0]] += 1
        return next((mark for mark in votes if votes[mark] > 0.7 * sum(votes.values())), None)


def may_have_thousands(cells: Iterable[object]) -> bool:
    """Whether a column such as `1.200, 980` makes more sense with its points as separators."""
    digits = [
        found.digits for cell in cells if isinstance(cell, str) and (found := quantity_in(cell))
    ]
    grouped = [each for each in digits if re.fullmatch(r"[1-9]\.\d{3}", each)]
    return bool(grouped) and any(len(each) == 3 and each.isdigit() for each in digits)


def _marks_fitting(digits: str) -> list[str]:
    return [mark for mark, shape in _SHAPES.items() if shape.fullmatch(digits)]
