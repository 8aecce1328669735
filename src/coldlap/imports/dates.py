"""Times as databases and spreadsheets write them. One without a zone is UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from coldlap.core.words import DAY_S
from coldlap.imports.source import BadRowError, Source

_EITHER_WAY = re.compile(r"\s*(\d{1,2})([./-])(\d{1,2})\2\d{2,4}\b")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class Dates:
    """Reads the times of one file, all of which put day and month in one order."""

    def __init__(self, source: Source, cells: Iterable[tuple[int, object]]) -> None:
        self._day_first = (source.hints.dates or _order(source, cells)) == "dmy"

    def read(self, cell: object) -> datetime:
        try:
            moment = self._parse(str(cell).strip())
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError, OSError):
            moment = None
        if moment is None or not 1990 <= moment.year < 2200:
            raise BadRowError(f"{cell!r:.40} is not a date; write it like 2025-06-12T17:00:00Z")
        return moment

    def _parse(self, text: str) -> datetime:
        with suppress(ValueError):
            if len(text) == 8 or "-" in text or "T" in text:
                return datetime.fromisoformat(text)
        with suppress(ValueError):
            return _counted(float(text.replace(",", ".")))
        day_first = self._day_first and bool(_EITHER_WAY.match(text))
        # A part that the text lacks is taken from the default, so two defaults show the lack.
        one, other = (
            parser.parse(text, default=datetime(year, month, month, tzinfo=UTC), dayfirst=day_first)
            for year, month in ((2000, 1), (2004, 3))
        )
        if one != other:
            raise ValueError(text)
        return one


def _counted(number: float) -> datetime:
    """A spreadsheet's days, or Unix time in seconds or any finer unit."""
    if number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * DAY_S))
    while 1e11 < number < 1e20:
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _order(source: Source, cells: Iterable[tuple[int, object]]) -> str:
    doubt = None
    for line, cell in cells:
        if found := _EITHER_WAY.match(str(cell)):
            first, second = int(found[1]), int(found[3])
            if first > 12 or second > 12 or found[2] == ".":
                return "mdy" if second > 12 else "dmy"
            if first != second:
                doubt = doubt or (line, cell)
    if doubt:
        raise source.error(
            f"line {doubt[0]}: {doubt[1]!r} could start with the day or the month. "
            "Add --dates dmy or --dates mdy."
        )
    return "dmy"
