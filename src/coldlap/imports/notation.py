"""Reads numbers and times as any country's spreadsheets write them.

Where one cell is ambiguous, the rest of its file settles it, or else the user is asked for a flag.
"""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import islice

from dateutil import parser, tz

from coldlap.core.words import DAY_S
from coldlap.imports.cells import BadRowError, Quantity, marks_fitting, quantity_in
from coldlap.imports.source import Source

Cells = Callable[[], Iterable[tuple[int, object]]]
"""Reads a file's cells of one kind again, each with its line."""
_PLAIN = re.compile(r"\d+(?:\.(?:\d{1,2}|\d{4,}))?")
"""Most cells, which mean the same in every country."""
_VOTERS = 100_000
_IN_DIGITS = re.compile(r"(?<![\d:./+-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# CST, IST, BST and others are left out, since each stands for several zones.
_HOURS_EAST = {
    name: hours
    for hours, names in {
        -10: "HST",
        -8: "PST",
        -7: "PDT MST",
        -6: "MDT",
        -5: "EST",
        -4: "EDT",
        0: "UTC GMT UT Z z WET",
        1: "CET MEZ WEST",
        2: "CEST MESZ EET",
        3: "EEST MSK",
        8: "HKT SGT AWST",
        9: "JST KST",
        10: "AEST",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}


class Numbers:
    """Reads the numbers of one file. The others settle what one such as 1,234 means."""

    def __init__(self, source: Source, cells: Cells, *, may_be_european: bool = False) -> None:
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
        fitting = marks_fitting(digits)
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
        """The decimal mark that most of the file's unambiguous numbers have."""
        votes = {"point": 0, "comma": 0}
        for _, cell in islice(self._cells(), _VOTERS):
            found = quantity_in(cell) if isinstance(cell, str) else None
            if found and len(fitting := marks_fitting(found.digits)) == 1:
                votes[fitting[0]] += 1
        return next((mark for mark in votes if votes[mark] > 0.7 * sum(votes.values())), None)


def may_have_thousands(cells: Iterable[object]) -> bool:
    """Whether a column such as `1.200, 980` makes more sense with its points as separators."""
    digits = [
        found.digits for cell in cells if isinstance(cell, str) and (found := quantity_in(cell))
    ]
    grouped = [each for each in digits if re.fullmatch(r"[1-9]\.\d{3}", each)]
    return bool(grouped) and any(len(each) == 3 and each.isdigit() for each in digits)


class Dates:
    """Reads the times of one file. The others settle what one such as 01/02/2025 means."""

    def __init__(self, source: Source, cells: Cells = list) -> None:
        self._source, self._cells, self._zone = source, cells, source.hints.zone()

    def read(self, cell: object, line: int = 0) -> datetime:
        try:
            moment = self._parse(str(cell).strip(), line)
            moment = moment.replace(tzinfo=moment.tzinfo or self._zone).astimezone(UTC)
        except BadRowError:
            raise
        except (ValueError, ArithmeticError, OSError):
            moment = None
        if moment is None or not 1990 <= moment.year < 2200:
            raise BadRowError(f"{cell!r:.40} is not a date; write it like 2025-06-12T17:00:00Z")
        return moment

    def _parse(self, text: str, line: int) -> datetime:
        with suppress(ValueError):
            if len(text) == 8 or "-" in text or "T" in text:
                return datetime.fromisoformat(text)
        with suppress(ValueError):
            return _counted(text)
        if found := _IN_DIGITS.search(text):
            text = f"{text[: found.start()]}{self._day(found, line)}{text[found.end() :]}"
        # dateutil takes GMT+2 for two hours west, as POSIX does and nobody else.
        text = re.sub(r"(?:GMT|UTC) ?([-+]\d)", r" \1", re.sub(r"\([^()]{6,}\)$", "", text))
        # A part that the text lacks is taken from the default, so two defaults show the lack.
        one, other = (
            parser.parse(text, default=datetime(year, month, month), tzinfos=self._zone_called)  # noqa: DTZ001
            for year, month in ((2000, 1), (2004, 3))
        )
        if one != other:
            raise ValueError(text)
        return one

    def _zone_called(self, name: str | None, offset_s: int | None) -> tzinfo:
        if offset_s is not None:
            return tz.tzoffset(name, offset_s)
        if name in _HOURS_EAST:
            return tz.tzoffset(name, 3600 * _HOURS_EAST[name])
        if name and not self._source.hints.timezone:
            raise BadRowError(f"the zone {name} is unknown or ambiguous; name it with --timezone")
        return self._zone

    def _day(self, found: re.Match[str], line: int) -> date:
        readings, stated = _readings(found), self._source.hints.dates
        if stated in readings:
            return readings[stated]
        if not readings:
            raise ValueError(found[0])
        days = set(readings.values())
        if len(days) > 1:
            orders, clash = self._orders
            days = {readings[order] for order in orders if order in readings}
            if len(days) != 1:
                left = [order for order in readings if order in orders] or list(readings)
                raise self._source.error(
                    f"line {line}: {found[0]!r} could be "
                    f"{' or '.join(dict.fromkeys(str(readings[order]) for order in left))}{clash}. "
                    f"Add {' or '.join(f'--dates {order}' for order in left)}."
                )
        return days.pop()

    @cached_property
    def _orders(self) -> tuple[set[str], str]:
        """The orders that fit every date in the file, and where the last of them fails."""
        orders = {"dmy", "mdy", "ymd"}
        for line, cell in self._cells():
            if (found := _IN_DIGITS.search(str(cell))) and (readings := _readings(found)):
                orders &= readings.keys()
                if not orders:
                    return orders, f", and line {line} has another order than the lines above it"
        return orders, ""


def is_dotted(cell: object) -> bool:
    """Whether a date is written as in Europe: 12.06.2025."""
    found = _IN_DIGITS.search(str(cell))
    return bool(found and found[2] == ".")


def _readings(found: re.Match[str]) -> dict[str, date]:
    """The day that these digits mean in each order that makes one of them."""
    first, second, third = (int(found[at]) for at in (1, 3, 4))
    year = third if len(found[4]) == 4 else _in_full(third)
    orders = {"dmy": (year, second, first)}
    if found[2] != "." or second > 12:
        orders["mdy"] = (year, first, second)
    if found[2] != "." and len(found[1]) == len(found[3]) == len(found[4]) == 2:
        orders["ymd"] = (_in_full(first), second, third)
    readings = {}
    for order, parts in orders.items():
        with suppress(ValueError):
            readings[order] = date(*parts)
    return readings


def _in_full(year: int) -> int:
    return year + (1900 if year >= 90 else 2000)


def _counted(text: str) -> datetime:
    """Reads a spreadsheet's days, Unix time in seconds or any finer unit, or 20250612170000."""
    if re.fullmatch(r"20\d{12}", text):
        return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
    number = float(text.replace(",", "."))
    if number < 100_000:
        day = _SPREADSHEET_EPOCH + timedelta(seconds=round(number * DAY_S))
        return day.replace(tzinfo=None)
    while 1e11 < number < 1e20:
        number /= 1000
    return datetime.fromtimestamp(number, UTC)
