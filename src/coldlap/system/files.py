"""Files that appear whole or not at all, and never in place of a file of another kind."""

import hashlib
import mmap
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coldlap.core.errors import InputError


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_binary(path: Path) -> bool:
    """Whether the file is a Linux or Android executable or library."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def holds_text(path: Path, text: str) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text.encode()) >= 0


def files_in(folder: Path) -> list[Path]:
    """Every file, those nearest the top first."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(files, key=lambda path: (len(path.parts), path))


def require_writable(option: str, path: Path, kind: str, start: bytes) -> None:
    """Refuses a path that cannot be written, or whose file is not of the kind to be written.

    `start` is a pattern that the first bytes of every file of that kind match.
    """
    try:
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{option} cannot write {path}. Name a file in a folder that exists.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"{option} has no permission to write {path}. Name another place.")
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if not re.match(start, file.read(256), re.DOTALL):
                    raise InputError(
                        f"{option} would replace {path}, which is not {kind}. "
                        f"Give {option} another name, or remove that file."
                    )
    except OSError as error:
        raise InputError(f"{option} cannot write {path}: {error.strerror}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch file's path. The file takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
