"""Unpacks a zip or tar archive that nobody here made: within one folder, within a size limit."""

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from coldlap.core.errors import InputError

MAX_BYTES = 8 * 2**30
MAX_FILES = 100_000
_MAX_LINK_DEPTH = 8
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
)


class _Member(NamedTuple):
    name: str
    size: int
    mode: int
    open: Callable[[], IO[bytes] | None] | None = None
    link: str | None = None
    """The file that it stands for, from the top of the archive."""


def unpack(archive: Path, folder: Path, max_bytes: int = MAX_BYTES) -> None:
    """Writes only plain files, with their execute bit. A link to a file becomes a copy of it."""
    try:
        _write(_members(archive), folder, max_bytes)
    except _DAMAGE as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise InputError(
            f"{archive.name} is not a whole zip or tar archive ({reason}). Fetch or pack it again."
        ) from None
    # zipfile raises RuntimeError for a password or a compression that it lacks.
    except (ValueError, RuntimeError, OSError) as error:
        raise InputError(f"{archive.name} cannot be unpacked: {error}.") from None


def _write(members: Iterator[_Member], folder: Path, max_bytes: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    links: dict[Path, Path] = {}
    written = 0

    def allow(size: int) -> None:
        nonlocal written
        written += size
        if written > max_bytes:
            raise ValueError(f"it holds more than the limit of {max_bytes:,} bytes")

    for count, member in enumerate(members):
        if count >= MAX_FILES:
            raise ValueError(f"it holds more than {MAX_FILES:,} files")
        path = _inside(folder, member.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.link is not None:
            links[path] = _inside(folder, member.link)
        elif member.open and (source := member.open()):
            allow(member.size)  # Both libraries stop reading at the size that a member declares.
            with source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
            path.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)
    for path in links:
        if (original := _followed(path, links)).is_file():
            allow(original.stat().st_size)
            shutil.copy(original, path)


def _followed(path: Path, links: dict[Path, Path]) -> Path:
    for _ in range(_MAX_LINK_DEPTH):
        path = links.get(path, path)
    return path


def _inside(folder: Path, name: str) -> Path:
    path = (folder / name.replace("\\", "/")).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise ValueError(f"its entry {name!r} leads out of the archive")
    return path


def _members(archive: Path) -> Iterator[_Member]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                name, mode = entry.filename, entry.external_attr >> 16
                if stat.S_ISLNK(mode) and entry.file_size < 4096:
                    yield _Member(name, 0, mode, link=_beside(name, zipped.read(entry).decode()))
                elif not entry.is_dir():
                    yield _Member(name, entry.file_size, mode, partial(zipped.open, entry))
        return
    with tarfile.open(archive) as tar:
        for item in tar:
            if item.issym() or item.islnk():
                link = _beside(item.name, item.linkname) if item.issym() else item.linkname
                yield _Member(item.name, 0, item.mode, link=link)
            elif item.isfile():
                yield _Member(item.name, item.size, item.mode, partial(tar.extractfile, item))


def _beside(name: str, target: str) -> str:
    return str(PurePosixPath(name).parent / target)
