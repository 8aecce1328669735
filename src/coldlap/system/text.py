"""Reads text files as editors, shells and spreadsheets save them."""

import io
from pathlib import Path

from charset_normalizer import from_bytes

from coldlap.core.errors import InputError

_PREFERRED = ["utf_8", "utf_16", "utf_32", "cp1252"]
_ENCODINGS = [*_PREFERRED, "utf_16_le", "utf_16_be"]
# To the library one terminal colour code is proof that the bytes are not UTF-8.
_CONTROLS = bytes.maketrans(b"\a\b\x1a\x1b\x1e", b"     ")
_BLOCK = 2**16
_ENOUGH = 2**20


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
    """With every line ending as a newline."""
    if not (encoding := encoding_of(raw)):
        raise InputError(f"{name} is not text. Save it as UTF-8.")
    return opened(raw, encoding).read().removeprefix("\ufeff")


def opened(raw: bytes, encoding: str) -> io.TextIOWrapper:
    """Decodes as it is read, so that a large file is never in memory twice."""
    return io.TextIOWrapper(io.BytesIO(raw), encoding, errors="replace")


def encoding_of(raw: bytes) -> str | None:
    """None if the bytes are no text."""
    found = from_bytes(
        _sample(raw), cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    )
    # The library's own favourite is Windows-1252 for UTF-8 that holds one emoji or Chinese name.
    fitting = [name for match in found for name in match.could_be_from_charset]
    return next((name for name in (*_PREFERRED, *fitting) if name in fitting), None)


def _sample(raw: bytes) -> bytes:
    """Of a long file, its start and the blocks outside ASCII: the library decodes all it gets."""
    sample = raw[:_BLOCK]
    for at in range(_BLOCK, len(raw), _BLOCK):
        if len(sample) >= _ENOUGH and sample[-1:].isascii():
            break
        if not (block := raw[at : at + _BLOCK]).isascii():
            sample += block
    return sample.translate(_CONTROLS)
