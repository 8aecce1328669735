"""Where builds are kept, by hash, so that an old one can always be measured again."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from coldlap.core.base import digest
from coldlap.core.errors import InputError
from coldlap.store.home import Home
from coldlap.system.clock import pause
from coldlap.system.files import files_in, replacing, sha256_of


class BuildCache:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.path.mkdir(parents=True, exist_ok=True)

    def keep_folder(self, folder: Path) -> Path:
        """A copy of the folder as it is now, which the next rebuild cannot change."""
        if (kept := self.path / _hash_of(folder)).is_dir():
            return kept
        return self._keep(
            lambda out: shutil.copytree(
                folder, out, dirs_exist_ok=True, ignore_dangling_symlinks=True
            )
        )

    def keep_once(self, recipe: str, fill: Callable[[Path], object]) -> Path:
        """What `fill` writes into a folder. It is not called again for the same recipe."""
        pointer = self.path / "recipes" / recipe
        if pointer.is_file() and (kept := self.path / pointer.read_text()).is_dir():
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
            kept = self.path / _hash_of(out)
            try:
                out.rename(kept)
            except OSError:
                if not kept.is_dir():  # Otherwise the same build is there already.
                    raise
        return kept


def builds_in(home: Home) -> BuildCache:
    return BuildCache(home.path / "runtimes")


def downloads_folder() -> Path:
    """For toolchains and wheels, which all of a user's homes share and can fetch again."""
    return user_cache_path("coldlap")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits in short steps, so that Ctrl-C or a cancel is heard."""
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


def _hash_of(folder: Path) -> str:
    return digest(
        {path.relative_to(folder).as_posix(): sha256_of(path) for path in files_in(folder)}
    )
