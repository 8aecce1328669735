"""Reads text files as editors, shells and spreadsheets save them."""

import io
from pathlib import Path

from charset_normalizer import from_bytes

from coldlap.core.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(raw) > max_bytes:
        raise InputError(f"{path} is larger than {max_bytes:,} bytes. Split it.")
    return decoded(raw, str(path))


def decoded(raw: bytes, name: str = "The file") -> str:
    """The text, with every line ending as a newline."""
    if not (encoding := encoding_of(raw)):
        raise InputError(f"{name} is not text. Save it as UTF-8.")
    return opened(raw, encoding).read().removeprefix("\ufeff")


def opened(raw: bytes, encoding: str) -> io.TextIOWrapper:
    """A stream of the text, which is decoded as it is read."""
    return io.TextIOWrapper(io.BytesIO(raw), encoding)


def encoding_of(raw: bytes) -> str | None:
    """The encoding that the byte-order mark names, or else UTF-8 or Windows-1252 if it fits."""
    # With no chunk to rate as prose, a colour code or an emoji does not count against UTF-8.
    best = from_bytes(
        raw, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    return best.encoding if best else None
