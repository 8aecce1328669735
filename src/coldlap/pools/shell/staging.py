"""Gets files onto a device: once, verified, and in place of those unused for longest.

Each lease verifies its files again. Hashing a large one would warm the device, so that is done only
if its seal is broken. A seal holds the day, and the time of the file's last change, which the
kernel sets at every write and no program can set back. Storage that decays by itself changes no
time, and is found on the next day or when a program fails.
"""

import logging
import posixpath
import re
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from coldlap.core.errors import DeviceError
from coldlap.core.words import DAY_S, megabytes
from coldlap.pools.shell.batch import DeviceFile
from coldlap.pools.shell.settings import AttachedPool
from coldlap.pools.shell.transport import Shell

log = logging.getLogger(__name__)

_SLOWEST_HASH_BYTES_PER_S = 5e6
_ALWAYS_HASHED_BYTES = 2**24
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
        present = set(files).difference(storage.missing(files))
        if damaged := self.remove_damaged(present, trust_seals=True):
            for file in damaged:
                log.warning(
                    "%s was damaged on %s, and is replaced.", file.name, self._shell.address
                )
            storage = self.storage()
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
        sealing = (f"{_stamp(file.path)} >{_seal(file.path)}" for file in files if _is_large(file))
        every = " ".join(paths)
        self._script(["umask 0", f"chmod 755 {every}", f"touch -c {every}", *sealing])

    def remove_damaged(
        self, files: Collection[DeviceFile], *, trust_seals: bool = False
    ) -> list[DeviceFile]:
        """Removes the files that do not match their hashes, and returns them."""
        if not files:
            return []
        checks = []
        for file in files:
            check = _hash_check(file, file.path)
            if trust_seals and _is_large(file):
                check = f'[ "$({_stamp(file.path)})" = "$(cat {_seal(file.path)})" ] || {check}'
            checks.append(f"{check} && echo intact {file.path}")
        said = self._script(checks, sum(file.size for file in files)).splitlines()
        damaged = [file for file in files if f"intact {file.path}" not in said]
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
            keep = f"{_hash_check(file, part)} && mv {part} {file.path} && echo intact"
            if "intact" in self._script([keep], file.size).splitlines():
                return
        self._remove([part])
        raise DeviceError(
            f"{file.name} arrived damaged on the {pool.noun}, twice. Try another cable."
        )

    def _remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._script([f"rm -f {path} {_seal(path)} && rmdir {posixpath.dirname(path)}"])

    def _script(self, lines: Sequence[str], hashed_bytes: int = 0) -> str:
        """Runs the lines in coldlap's folder. They travel as input, since a command is short."""
        text, extra_s = "\n".join([*lines, ""]), hashed_bytes / _SLOWEST_HASH_BYTES_PER_S
        return self._shell.run(f"cd {self._pool.home} && sh", text.encode(), extra_s)


def _is_large(file: DeviceFile) -> bool:
    return file.size > _ALWAYS_HASHED_BYTES


def _hash_check(file: DeviceFile, path: str) -> str:
    return f"sha256sum {path} | grep -q ^{file.sha256}"


def _stamp(path: str) -> str:
    """The command that prints what the file's seal must hold today."""
    return f"stat -c '{time.time() // DAY_S:.0f} %i %s %z' {path}"


def _seal(path: str) -> str:
    return "/.".join(posixpath.split(path))
