"""A file that is being read: its text, what the user said about it, and what was left out."""

import gzip
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from coldlap.core.base import Record, Spec
from coldlap.core.errors import InputError
from coldlap.system.text import decoded

MAX_BYTES = 2**28
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Terminal colours, padding, and the byte-order marks of files that were joined.
_UNSEEN = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\ufeff\u200b\x1a\0]")


class Hints(Spec):
    """What files do not say about themselves."""

    params: tuple[str, ...] | None = None
    """The columns that describe a row. Without them, every column of text does."""
    model: str | None = None
    config: str | None = None
    pool: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None


class Skipped(Record):
    file: str
    line: int | None
    """None for a whole file or column."""
    reason: str


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]


class BadRowError(ValueError):
    """One row cannot be read. The others can."""


@dataclass
class Source:
    path: Path
    hints: Hints
    skipped: list[Skipped] = field(default_factory=list)

    def skip(self, line: int | None, reason: str) -> None:
        self.skipped.append(Skipped(file=str(self.path), line=line, reason=reason))

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")

    def text(self) -> str:
        """Whatever the encoding and line ends, and gzip as v3 files are uploaded."""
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
        text = decoded(data).rstrip("\0")
        if text.count("\0") > len(text) / 500 + 1:
            raise self.error("this is not text. Give JSON, CSV or a runner's log.")
        return normalize("NFC", _UNSEEN.sub("", text))
