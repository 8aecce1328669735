"""A file that is being read: its text or rows, what the user said about it, what was left out."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

from dateutil import tz
from pydantic import ValidationError

from coldlap.core.base import Record, Spec
from coldlap.core.errors import InputError
from coldlap.imports.cells import BadRowError, Row
from coldlap.imports.rows import (
    Layout,
    find_layout,
    has_objects,
    read_objects,
    read_rows,
    rows_within,
)
from coldlap.plugins import place_in_plugin
from coldlap.system.text import encoding_of, opened

MAX_BYTES = 2**28
MOST_SKIPPED = 10_000
"""How many skipped lines of a file are named. The rest are counted."""
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
"""What an importer meets where a file does not hold what its format promises."""
_HEAD = 2**22
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Terminal colours, padding, and the byte-order marks of files that were joined.
_UNSEEN = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\ufeff\u200b\x1a\0]")


class Hints(Spec):
    """What the user says about files that do not say it themselves."""

    params: tuple[str, ...] | None = None
    """The columns that describe a row. Without them, every column of text does."""
    model: str | None = None
    config: str | None = None
    pool: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    timezone: str | None = None
    """Of the times that have no zone, or an abbreviation that several zones share."""
    format: str | None = None
    """The importer's name."""
    columns: dict[str, str] = {}
    """What each of these columns is, as `--column` takes it."""
    blanks: Literal["above", "skip"] | None = None
    """What becomes of a row that leaves its model blank."""

    @cached_property
    def names(self) -> dict[str, str]:
        """The model, config and pool, as far as they are given."""
        return self.model_dump(include={"model", "config", "pool"}, exclude_none=True)

    def zone(self) -> tzinfo:
        if not self.timezone:
            return UTC
        # dateutil reads GMT+2 as two hours east, as people mean it.
        if zone := tz.gettz(f"UTC{self.timezone}" if self.timezone[0] in "+-" else self.timezone):
            return zone
        raise InputError(
            f"Unknown time zone {self.timezone!r}. Write it like Europe/Paris or UTC+2."
        )


class Skipped(Record):
    file: str
    line: int | None
    """None for a whole file or column."""
    reason: str


class Column(Record):
    """What a column of a plain table was taken for."""

    name: str
    role: str
    """`metric`, `samples`, `parameter`, `ignore`, `time`, `status`, `model`, `commit` and so on."""
    stored_as: str | None = None
    """The name of the metric or parameter."""
    unit: str | None = None
    higher_is_better: bool | None = None


@dataclass
class Source:
    path: Path
    hints: Hints
    columns: list[Column] = field(default_factory=list)
    """What an importer that has to guess took each column for."""
    _skipped: dict[tuple[int | None, str], None] = field(default_factory=dict)
    _unnamed: set[int | None] = field(default_factory=set)

    @cached_property
    def head(self) -> str:
        """The first few million characters, in which to look for a format's marks."""
        return cleaned(opened(*self._content).read(_HEAD))

    def text(self) -> str:
        """The whole text, unzipped and decoded, with every line ending as a newline."""
        return cleaned(opened(*self._content).read())

    def lines(self) -> Iterator[str]:
        """The lines of the text, with their line ends."""
        return map(cleaned, opened(*self._content))

    def objects(self) -> Iterator[Row]:
        """The JSON objects, whether in a list, one on each line or amid other lines."""
        return read_objects(self.text(), self.skip) if self.is_json else iter(())

    def rows(self) -> Iterator[Row]:
        """The objects, or the rows of a table."""
        if self.is_json:
            return (row for each in self.objects() for row in rows_within(each))
        return read_rows(self.lines(), self.layout, self.skip) if self.layout else iter(())

    @cached_property
    def first(self) -> dict[str, Any]:
        """The first JSON object or the first row of a table. Empty if there is neither."""
        found = next(self.objects() if self.is_json else self.rows(), None)
        self.forget_skipped()
        return found.cells if found else {}

    @cached_property
    def layout(self) -> Layout | None:
        return None if has_objects(self.head.lstrip()[:40]) else find_layout(self.head)

    @property
    def has_semicolons(self) -> bool:
        """Whether semicolons separate the cells, as where the comma is the decimal mark."""
        return bool(self.layout and self.layout.separator == ";" and not self.is_json)

    @cached_property
    def is_json(self) -> bool:
        return has_objects(self.head) and not (self.layout and self.layout.is_certain)

    @property
    def log(self) -> str:
        """The head, unless it is plainly JSON or a table, whose cells may quote a log."""
        is_data = has_objects(self.head.lstrip()[:40]) or (self.layout and self.layout.is_certain)
        return "" if is_data else self.head.replace("\N{NO-BREAK SPACE}", " ")

    @cached_property
    def saved_at(self) -> datetime:
        return datetime.fromtimestamp(self.path.stat().st_mtime, UTC)

    def skip(self, line: int | None, reason: str) -> None:
        if len(self._skipped) < MOST_SKIPPED or line is None:
            self._skipped[line, reason] = None
        elif (line, reason) not in self._skipped:
            self._unnamed.add(line)

    @contextmanager
    def attempt(self, line: int | None, what: str = "") -> Iterator[None]:
        """Skips an entry that turns out to be malformed, and says why."""
        try:
            yield
        except MALFORMED as error:
            if isinstance(error, TypeError | AttributeError) and place_in_plugin(error):
                raise
            self.skip(line, f"{what} {cause_of(error)}".strip())

    def skipped(self) -> list[Skipped]:
        found = sorted(self._skipped, key=lambda each: each[0] or 0)
        if self._unnamed:
            found.append((None, f"{len(self._unnamed):,} more lines, which are not listed"))
        return [Skipped(file=str(self.path), line=line, reason=why) for line, why in found]

    def forget_skipped(self) -> None:
        self._skipped, self._unnamed = {}, set()

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")

    def close(self) -> None:
        """Frees the content."""
        for name in ("_content", "head", "first"):
            vars(self).pop(name, None)

    @cached_property
    def _content(self) -> tuple[bytes, str]:
        try:
            with self.path.open("rb") as file:
                is_gzip = file.peek(2).startswith(b"\x1f\x8b")
                data = (gzip.GzipFile(fileobj=file) if is_gzip else file).read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise self.error("this gzip file is damaged or cut short. Fetch it again.") from None
        except OSError as error:
            raise self.error(f"{error.strerror}. Check the path.") from None
        if len(data) > MAX_BYTES:
            raise self.error(f"it holds more than {MAX_BYTES >> 20} MiB. Split it.")
        if data.startswith(_WORKBOOKS):
            raise self.error("this is a workbook or an archive. Save it as CSV, or unpack it.")
        if data.endswith(bytes(8)):  # A file that was cut off by a crash is padded.
            data = data[: len(data.rstrip(b"\0")) + 3 & ~3]
        encoding = encoding_of(data)
        start = opened(data, encoding).read(_HEAD).rstrip("\0") if encoding else ""
        if not encoding or start.count("\0") > len(start) / 500 + 1:
            raise self.error("this is not text. Give JSON, CSV or a runner's log, saved as UTF-8.")
        return data, encoding


def cause_of(error: Exception) -> str:
    if isinstance(error, BadRowError):
        return str(error)
    if isinstance(error, KeyError):
        return f"lacks {error}"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"has the value {first['input']!r:.40}: {first['msg'].lower()}"
    return f"is malformed ({error!s:.80})"


def cleaned(text: str) -> str:
    """The text without what cannot be seen, and with each accent stored in one way."""
    if text.isascii() and "\x1b" not in text and "\0" not in text and "\x1a" not in text:
        return text
    return normalize("NFC", _UNSEEN.sub("", text))
