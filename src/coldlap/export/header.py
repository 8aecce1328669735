"""Tells a whole program from an empty, foreign or truncated file, without loading it."""

import struct
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.export.weights import weights_of
from coldlap.inputs.bundle import cases_in, is_bundle
from coldlap.runners.layout import methods_of

_EXTENDED = struct.Struct("<4sIQQQ")


def require_program(path: Path) -> None:
    """It must also have the `.ptd` files that it needs."""
    try:
        with path.open("rb") as file:
            head = file.read(8 + _EXTENDED.size)
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if cause := _fault(head, size) or _damage(path):
        raise InputError(f"{path} {cause}. Export or copy it again.")


def _fault(head: bytes, size: int) -> str | None:
    if not size:
        return "is empty"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the program (`git lfs pull` fetches it)"
    if head[4:6] not in (b"ET", b"BP"):
        return "is not an ExecuTorch program"
    if len(head) < 8 + _EXTENDED.size:
        return f"is truncated: it has only {size} bytes"
    magic, length, program_bytes, segments_at, segment_bytes = _EXTENDED.unpack_from(head, 8)
    # A program with no weights has no such header, and an older one has no size of its segments.
    whole = max(program_bytes, segments_at + (segment_bytes if length >= _EXTENDED.size else 0))
    if magic == b"eh00" and size < whole:
        return f"is truncated: it has {size} of {whole} bytes"
    return None


def _damage(path: Path) -> str | None:
    try:
        methods_of(path)
        weights_of(path)
        if is_bundle(path):
            cases_in(path)
    except ValueError:
        return "is truncated or damaged"
    return None
