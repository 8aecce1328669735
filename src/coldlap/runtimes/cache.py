"""Where builds are kept, by hash, so that an old one can always be measured again."""

import logging
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from coldlap.core.base import digest
from coldlap.core.errors import InputError
from coldlap.store.home import Home, known_sha256
from coldlap.system.clock import pause
from coldlap.system.files import files_in, replacing, sha256_of

log = logging.getLogger(__name__)

Hasher = Callable[[Path], str]
"""Gives a file's SHA-256."""


class BuildCache:
    """A folder of builds. A build whose files no longer have its hash is made again."""

    def __init__(self, path: Path, file_sha256: Hasher) -> None:
        self.path, self.file_sha256 = path, file_sha256
        self.path.mkdir(parents=True, exist_ok=True)

    def find(self, sha256: str) -> Path | None:
        """Returns the folder of this build, unless it is missing or damaged."""
        with suppress(OSError):
            if (kept := self.path / sha256).is_dir() and _hash_of(kept, self.file_sha256) == sha256:
                return kept
        return None

    def keep_folder(self, folder: Path) -> Path:
        """Returns a copy of the folder as it is now, which the next rebuild cannot change."""
        copy = partial(shutil.copytree, folder, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        return self.find(_hash_of(folder, self.file_sha256)) or self._keep(copy)

    def keep_once(self, recipe: str, fill: Callable[[Path], object]) -> Path:
        """Returns the folder that `fill` writes. It is not called again while that stays whole."""
        pointer = self.path / "recipes" / recipe
        if (sha256 := read_hash(pointer)) and (kept := self.find(sha256)):
            return kept
        kept = self._keep(fill)
        with replacing(pointer) as scratch:
            scratch.write_text(kept.name)
        return kept

    def _keep(self, fill: Callable[[Path], object]) -> Path:
        with tempfile.TemporaryDirectory(prefix=".", dir=self.path) as scratch:
            out = Path(scratch) / "out"
            out.mkdir()
            fill(out)
            if not files_in(out):
                raise InputError("It holds no files. Put the built runners there.")
            kept = self.path / _hash_of(out, sha256_of)
            with locked(self.path / ".lock"):
                if not self.find(kept.name):  # Otherwise the same build is there already.
                    if kept.exists():
                        log.warning("The build in %s was damaged, and is replaced.", kept)
                        kept.rename(Path(scratch) / "damaged")
                    out.rename(kept)
        return kept


def builds_in(home: Home) -> BuildCache:
    return BuildCache(home.path / "runtimes", partial(known_sha256, home))


def read_hash(note: Path) -> str | None:
    """Returns the SHA-256 that a file holds, or None if the file is missing or holds none."""
    with suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]{64}", text := note.read_text()):
            return text
    return None


def downloads_folder() -> Path:
    """Returns the folder of toolchains and wheels, which all of a user's homes share."""
    return user_cache_path("coldlap")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a file's lock. It waits in short steps, so that Ctrl-C or a cancel is heard."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            pause(0.2)
    try:
        yield
    finally:
        lock.release()


def _hash_of(folder: Path, file_sha256: Hasher) -> str:
    return digest(
        {path.relative_to(folder).as_posix(): file_sha256(path) for path in files_in(folder)}
    )
