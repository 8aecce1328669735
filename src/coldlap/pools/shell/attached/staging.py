"""Gets files onto a device: once, verified, and in place of those unused for longest."""

import logging
import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from coldlap.core.errors import DeviceError
from coldlap.core.words import megabytes
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.attached.transport import Shell
from coldlap.pools.shell.files import DeviceFile

log = logging.getLogger(__name__)

_SLOWEST_HASH_BYTES_PER_S = 5e6
_KEPT = re.compile(r"^(\d+) (\d+) (files/[0-9a-f]{64}/[\w.+-]+)$", re.M)
_FREE_KB = re.compile(r"(\d+)\s+\d+%")


class Kept(NamedTuple):
    used_at: int
    size: int
    path: str


class Storage(NamedTuple):
    kept: list[Kept]
    free_bytes: int

    def missing(self, files: Iterable[DeviceFile]) -> list[DeviceFile]:
        present = {(each.path, each.size) for each in self.kept}
        return [file for file in files if (file.path, file.size) not in present]


class Staging:
    def __init__(self, pool: AttachedPool, shell: Shell) -> None:
        self._pool, self._shell = pool, shell

    def storage(self) -> Storage:
        home = self._pool.home
        text = self._shell.run(
            f"(cd {home} && stat -c '%Y %s %n' files/*/*); "
            f"df -k {home} || df -k {posixpath.dirname(home)} || df -k ."
        )
        if not (free := _FREE_KB.search(text)):
            noun = self._pool.noun
            raise DeviceError(f"The {noun}'s storage cannot be read: {text.strip()[-200:]}")
        kept = [Kept(int(at), int(size), path) for at, size, path in _KEPT.findall(text)]
        return Storage(kept, int(free[1]) * 1024)

    def stage(self, files: Sequence[DeviceFile]) -> None:
        pool, storage, paths = self._pool, self.storage(), [file.path for file in files]
        if missing := storage.missing(files):
            spare = [each for each in storage.kept if each.path not in paths]
            needed = sum(file.size for file in missing) + pool.keep_free_mb * 1e6
            self._remove(self._to_evict(spare, storage.free_bytes, needed))
            # Inside the folder anyone may write, or root would keep the ordinary user out.
            self._shell.run(
                f"umask {pool.home_umask}; mkdir -p {pool.home} && cd {pool.home} && "
                "umask 0 && xargs mkdir -p",
                " ".join(posixpath.dirname(file.path) for file in missing).encode(),
            )
        for file in missing:
            self._push(file)
        self._shell.run(f"cd {pool.home} && xargs touch -c", " ".join(paths).encode())

    def remove_damaged(self, files: Iterable[DeviceFile]) -> list[DeviceFile]:
        """Hashing warms a device, so files are checked again only after a program has failed."""
        damaged = [file for file in files if not self._intact(file, file.path)]
        self._remove(file.path for file in damaged)
        return damaged

    def _to_evict(self, spare: Iterable[Kept], free_bytes: int, needed_bytes: float) -> list[str]:
        evicted = []
        for each in sorted(spare):
            if free_bytes < needed_bytes:
                free_bytes += each.size
                evicted.append(each.path)
        if free_bytes < needed_bytes:
            raise DeviceError(
                f"The {self._pool.noun} is full: {megabytes(needed_bytes)} are needed, "
                f"keep_free_mb included, and at most {megabytes(free_bytes)} can be had. "
                "Free some space on it."
            )
        return evicted

    def _push(self, file: DeviceFile) -> None:
        log.info("Pushing %s to %s", file.name, self._shell.address)
        pool, part = self._pool, f"{file.path}.part"
        for _ in range(2):
            with file.open() as source:
                self._shell.push(source, f"{pool.home}/{part}")
            if self._intact(file, part, then=f"chmod 755 {part} && mv {part} {file.path}"):
                return
        self._remove([part])
        raise DeviceError(
            f"{file.name} arrived damaged on the {pool.noun}, twice. Try another cable."
        )

    def _intact(self, file: DeviceFile, path: str, then: str = "true") -> bool:
        extra_s = file.size / _SLOWEST_HASH_BYTES_PER_S
        check = f"sha256sum {path} | grep -q ^{file.sha256} && {then} && echo intact"
        return self._in_home(check, extra_s).strip() == "intact"

    def _remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._in_home(f"rm -f {path} && rmdir {posixpath.dirname(path)}")

    def _in_home(self, command: str, extra_s: float = 0) -> str:
        return self._shell.run(f"cd {self._pool.home} && {command}", extra_s=extra_s)
