"""Files that were sent from a browser, kept under their hash and shared between machines.

Files that are sent together stay in one folder, so a program finds its weights beside it.
`upload:HASH/NAME` names one of them on every machine.
"""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from coldlap.core.base import digest
from coldlap.core.errors import DeviceError, InputError, StoreError
from coldlap.core.request import Request
from coldlap.store.buckets import bucket_at
from coldlap.store.home import Home
from coldlap.system.files import sha256_of

_FOLDER = "uploads"
_LISTING = ".files.json"
_FILE = r"[\w+=-][\w.+=-]*"
_UPLOAD = re.compile(rf"upload:([0-9a-f]{{64}})/({_FILE})")


def is_upload(name: str) -> bool:
    return bool(_UPLOAD.fullmatch(name))


def save(home: Home, files: Mapping[str, BinaryIO]) -> list[str]:
    """Keeps the files, shares them through `COLDLAP_PROGRAMS_URL`, and gives their names."""
    names = [_safe(name) for name in files]
    if len(set(names)) < len(names):
        raise InputError("Two of the files have the same name. Rename one.")
    with _scratch(home) as scratch:
        for name, source in zip(names, files.values(), strict=True):
            with (scratch / name).open("wb") as target:
                shutil.copyfileobj(source, target)
        key = _keep(home, scratch)
    if home.programs_url:
        bucket = bucket_at(home.programs_url)
        if not bucket.has(f"{_FOLDER}/{key}/{_LISTING}"):
            for name in names:
                bucket.put_file(f"{_FOLDER}/{key}/{name}", home.path / _FOLDER / key / name)
            bucket.put_once(f"{_FOLDER}/{key}/{_LISTING}", json.dumps(names).encode())
    return [f"upload:{key}/{name}" for name in names]


def local(home: Home, name: str) -> str:
    """The path of an upload on this machine, fetched if need be. Any other name is unchanged."""
    if not (found := _UPLOAD.fullmatch(name)):
        return name
    folder = home.path / _FOLDER / found[1]
    if not folder.is_dir() and not _fetch(home, found[1]):
        raise InputError(
            f"The upload {found[2]} is not on this machine. Upload it again. Machines share "
            "uploads when COLDLAP_PROGRAMS_URL names the same place on each."
        )
    return str(folder / found[2])


def with_local_files(home: Home, request: Request) -> Request:
    """The request with each upload that it names replaced by its path on this machine."""
    return request.with_files(lambda name: local(home, name))


def portable(path: Path) -> str:
    """The reverse of `local`: what a file is called on every machine."""
    name = f"upload:{path.parent.name}/{path.name}"
    return name if path.parent.parent.name == _FOLDER and is_upload(name) else str(path)


def _safe(name: str) -> str:
    """A browser may send any name, and this one becomes part of a path and of a side."""
    return re.sub(r"[^\w.+=-]|^\.|^$", "_", re.split(r"[/\\]", name)[-1][-60:])


def _fetch(home: Home, key: str) -> bool:
    if not home.programs_url:
        return False
    bucket, prefix = bucket_at(home.programs_url), f"{_FOLDER}/{key}"
    with _scratch(home) as scratch:
        if not bucket.get(f"{prefix}/{_LISTING}", listing := scratch / _LISTING):
            return False
        names = json.loads(listing.read_text())
        listing.unlink()
        for name in map(_safe, names):
            bucket.get(f"{prefix}/{name}", scratch / name)
        if _key_of(scratch) != key:
            raise DeviceError(f"{bucket.location(prefix)} is damaged. Delete it, and upload again.")
        _keep(home, scratch, key)
    return True


@contextmanager
def _scratch(home: Home) -> Iterator[Path]:
    root = home.path / _FOLDER
    try:
        root.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root, prefix=".") as folder:
            (scratch := Path(folder, "files")).mkdir()
            yield scratch
    except OSError as error:
        raise StoreError(f"Cannot write to {root}: {error.strerror}. Make room there.") from None


def _key_of(folder: Path) -> str:
    return digest({file.name: sha256_of(file) for file in folder.iterdir()})


def _keep(home: Home, scratch: Path, key: str | None = None) -> str:
    key = key or _key_of(scratch)
    try:
        scratch.rename(home.path / _FOLDER / key)
    except OSError:
        if not (home.path / _FOLDER / key).is_dir():
            raise
    return key
