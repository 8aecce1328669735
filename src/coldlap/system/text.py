"""Reads text files as editors, shells and spreadsheets save them."""

import codecs
from pathlib import Path

from coldlap.core.errors import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(raw) > max_bytes:
        raise InputError(f"{path} is larger than {max_bytes:,} bytes. Split it.")
    return decoded(raw)


def decoded(raw: bytes) -> str:
    """With every line ending as a newline."""
    try:
        text = raw.decode(_encoding_of(raw))
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(raw: bytes) -> str:
    if marked := next((name for mark, name in _MARKS.items() if raw.startswith(mark)), None):
        return marked
    even, odd = (raw[start:200:2].count(0) for start in (0, 1))
    if max(even, odd) > len(raw[:200]) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8-sig"
