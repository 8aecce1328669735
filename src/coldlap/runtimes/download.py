"""Fetches a runtime's archive and its checksum, and unpacks it within a folder and a limit."""

import gzip
import logging
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import httpx
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.errors import DeviceError, InputError
from coldlap.system.clock import pause
from coldlap.system.files import sha256_of
from coldlap.system.text import decoded

log = logging.getLogger(__name__)

MAX_BYTES = 8 * 2**30
_MAX_FILES = 100_000
_MAX_LINK_DEPTH = 8
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
)

_RETRIED = retry(
    retry=retry_if_exception_type(DeviceError),
    stop=stop_after_attempt(3),
    wait=wait_exponential(0.25),
    sleep=pause,
    reraise=True,
)


@_RETRIED
def download(url: str, sha256: str | None, path: Path) -> None:
    log.info("Fetching %s", without_secrets(url))
    with path.open("wb") as file:
        file.writelines(_chunks(url, MAX_BYTES))
    if sha256:
        verify(path, sha256, without_secrets(url))


@_RETRIED
def published_checksum(url: str) -> str:
    """The checksum in a file such as `sha256sum` writes."""
    text = decoded(b"".join(_chunks(url, max_bytes=2**20)))
    found = set(re.findall(r"\b[0-9a-f]{64}\b", text.lower()))
    if len(found) != 1:
        raise InputError(
            f"{without_secrets(url)} holds {len(found)} SHA-256 checksums. "
            "Point sha256_url at a file that holds only the archive's."
        )
    return str(found.pop())


def verify(path: Path, sha256: str, source: str) -> None:
    if (actual := sha256_of(path)) != sha256.lower():
        raise InputError(
            f"{source} has the SHA-256 {actual}, not {sha256}. "
            "If it was meant to change, update the runtime's checksum."
        )


def unpack(archive: Path, folder: Path, max_bytes: int = MAX_BYTES) -> None:
    """Unpacks a zip or tar as plain files with their execute bit. Links become copies."""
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


def _chunks(url: str, max_bytes: int) -> Iterator[bytes]:
    shown, address = without_secrets(url), with_quoted_login(url)
    try:
        with httpx.stream("GET", address, follow_redirects=True, timeout=60) as response:
            if not response.is_success:
                passing = response.is_server_error or response.status_code == 429
                raise (DeviceError if passing else InputError)(
                    f"{shown} answered {response.status_code} {response.reason_phrase}. "
                    "Check the address in the runtime's file."
                )
            size = 0
            for chunk in response.iter_bytes():
                pause()
                if (size := size + len(chunk)) > max_bytes:
                    raise InputError(f"{shown} is larger than the limit of {max_bytes:,} bytes.")
                yield chunk
    except (httpx.InvalidURL, ValueError):  # Their texts can quote part of a password.
        raise InputError(
            f"{shown} or its proxy is not a valid URL. Correct the runtime's file, or HTTP_PROXY "
            "and HTTPS_PROXY."
        ) from None
    except httpx.HTTPError as error:
        reason = without_secrets(str(error))
        raise DeviceError(f"Could not fetch {shown}: {reason}. Try again later.") from None


class _Member(NamedTuple):
    name: str
    size: int = 0
    mode: int = 0
    open: Callable[[], IO[bytes] | None] | None = None
    link: PurePosixPath | None = None
    """The file that it stands for, from the top of the archive."""


def _members(archive: Path) -> Iterator[_Member]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                name, mode = entry.filename, entry.external_attr >> 16
                if stat.S_ISLNK(mode) and entry.file_size < 4096:
                    yield _Member(
                        name, link=PurePosixPath(name).parent / zipped.read(entry).decode()
                    )
                elif not entry.is_dir():
                    yield _Member(name, entry.file_size, mode, partial(zipped.open, entry))
        return
    with tarfile.open(archive) as tar:
        for item in tar:
            if item.issym():
                yield _Member(item.name, link=PurePosixPath(item.name).parent / item.linkname)
            elif item.islnk():
                yield _Member(item.name, link=PurePosixPath(item.linkname))
            elif item.isfile():
                yield _Member(item.name, item.size, item.mode, partial(tar.extractfile, item))


def _write(members: Iterator[_Member], folder: Path, max_bytes: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    links: dict[Path, Path] = {}
    written = 0

    def allow(size: int) -> None:
        nonlocal written
        if (written := written + size) > max_bytes:
            raise ValueError(f"it holds more than the limit of {max_bytes:,} bytes")

    for count, member in enumerate(members):
        if count >= _MAX_FILES:
            raise ValueError(f"it holds more than {_MAX_FILES:,} files")
        path = _inside(folder, member.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.link is not None:
            links[path] = _inside(folder, str(member.link))
        elif member.open and (source := member.open()):
            allow(member.size)  # Both libraries stop reading at the size that a member declares.
            with source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
            path.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)
    for path in links:
        original = path
        for _ in range(_MAX_LINK_DEPTH):
            original = links.get(original, original)
        if original.is_file():
            allow(original.stat().st_size)
            shutil.copy(original, path)


def _inside(folder: Path, name: str) -> Path:
    path = (folder / name.replace("\\", "/")).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise ValueError(f"its entry {name!r} leads out of the archive")
    return path
