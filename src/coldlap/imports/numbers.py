"""Numbers as spreadsheets in any country write them."""

import math
import re
from collections.abc import Iterable
from unicodedata import normalize

from coldlap.imports.source import BadRowError, Source

_BLANK = re.compile(r"|n/?a|#n/a|nan|null|none|nil|\\n|[-–—]+|\?", re.IGNORECASE)
_GAPS = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_WITH_UNIT = re.compile(r"(.*\d)\s*([a-zA-Zµ]{1,3})")
_SHAPES = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+)(?:[{point}]\d*)?"
        rf"|[{point}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}


def is_blank(cell: object) -> bool:
    """Missing, which is never 0."""
    if isinstance(cell, str):
        return bool(_BLANK.fullmatch(cell.strip()))
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return any(shape.fullmatch(_bare(cell)) for shape in _SHAPES.values())
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def without_unit(column: str, cell: object) -> object:
    """`3.4 ms` is `3.4` in a column whose name ends with that unit, and in no other."""
    found = _WITH_UNIT.fullmatch(cell) if isinstance(cell, str) else None
    if found and re.split(r"[\W_]+", column.lower().rstrip(")] "))[-1] == found[2].lower():
        return found[1]
    return cell


class Numbers:
    """Reads the numbers of one file, all of which share a decimal mark."""

    def __init__(self, source: Source, cells: Iterable[tuple[int, object]], separator: str = ""):
        self._mark = source.hints.decimal or _decimal_mark(source, cells, separator)

    def read(self, name: str, cell: object) -> float:
        value = math.nan
        if isinstance(cell, str) and _SHAPES[self._mark].fullmatch(text := _bare(cell)):
            point, group = ".," if self._mark == "point" else ",."
            value = float(text.replace(group, "").replace(point, "."))
        elif not isinstance(cell, str) and is_number(cell):
            value = float(str(cell))
        if not math.isfinite(value):
            mark = f" with a decimal {self._mark}" if isinstance(cell, str) else ""
            raise BadRowError(f"{name} is {cell!r:.40}, which is not a finite number{mark}")
        return value


def _bare(cell: str) -> str:
    # A spreadsheet guards a number as ="12" or '12.
    text = normalize("NFKC", cell).strip().lstrip("='").strip('"')
    return _GAPS.sub("", text).replace("\u2212", "-")


def _decimal_mark(source: Source, cells: Iterable[tuple[int, object]], separator: str) -> str:
    votes, doubt = dict.fromkeys(_SHAPES, 0), None
    for line, cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell):
            fitting = [mark for mark, shape in _SHAPES.items() if shape.fullmatch(_bare(cell))]
            if len(fitting) == 1:
                votes[fitting[0]] += 1
            # 1.234 is taken at its word, except among the semicolons of a European spreadsheet.
            elif fitting and ("," in cell or separator == ";"):
                doubt = doubt or (line, cell)
    if doubt and votes["point"] == votes["comma"]:
        raise source.error(
            f"line {doubt[0]}: {doubt[1]!r} could have a decimal mark or a thousands separator. "
            "Add --decimal point or --decimal comma."
        )
    return max(votes, key=votes.__getitem__)
