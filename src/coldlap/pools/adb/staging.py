"""Gets files onto a phone: once, verified, and in place of those unused for longest."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from coldlap.core.errors import DeviceError
from coldlap.core.words import mebibytes
from coldlap.pools.adb.phone import Phone
from coldlap.pools.shell.files import HOME, PhoneFile

log = logging.getLogger(__name__)

_SLOWEST_HASH_BYTES_PER_S = 5e6
_KEPT = re.compile(rf"^(\d+) (\d+) ({HOME}/files/[0-9a-f]{{64}}/[\w.+-]+)$", re.M)
_FREE_KB = re.compile(r"(\d+)\s+\d+%")


class Kept(NamedTuple):
    used_at: int
    size: int
    path: str


class Storage(NamedTuple):
    kept: list[Kept]
    free_bytes: int

    def missing(self, files: Iterable[PhoneFile]) -> list[PhoneFile]:
        present = {(each.path, each.size) for each in self.kept}
        return [file for file in files if (file.path, file.size) not in present]


def storage_of(phone: Phone) -> Storage:
    text = phone.run(f"stat -c '%Y %s %n' {HOME}/files/*/*; df -k {HOME.rpartition('/')[0]}")
    if not (free := _FREE_KB.search(text)):
        raise DeviceError(f"The phone's storage cannot be read: {text.strip()[-200:]}")
    kept = [Kept(int(at), int(size), path) for at, size, path in _KEPT.findall(text)]
    return Storage(kept, int(free[1]) * 1024)


def stage(phone: Phone, files: Sequence[PhoneFile], keep_free_bytes: float) -> None:
    storage = storage_of(phone)
    missing = storage.missing(files)
    if missing:
        spare = [each for each in storage.kept if each.path not in {file.path for file in files}]
        needed = sum(file.size for file in missing) + keep_free_bytes
        _remove(phone, to_evict(spare, storage.free_bytes, needed))
    for file in missing:
        _push(phone, file)
    phone.run(f"touch -c {' '.join(file.path for file in files)}")


def to_evict(spare: Iterable[Kept], free_bytes: int, needed_bytes: float) -> list[str]:
    evicted = []
    for each in sorted(spare):
        if free_bytes < needed_bytes:
            free_bytes += each.size
            evicted.append(each.path)
    if free_bytes < needed_bytes:
        raise DeviceError(
            f"The phone is full: {mebibytes(needed_bytes)} are needed, keep_free_mb included, and "
            f"at most {mebibytes(free_bytes)} can be had. Free some space on it."
        )
    return evicted


def remove_damaged(phone: Phone, files: Iterable[PhoneFile]) -> list[PhoneFile]:
    """Hashing warms a phone, so files are checked again only after a program has failed."""
    damaged = [file for file in files if not _intact(phone, file, file.path)]
    _remove(phone, [file.path for file in damaged])
    return damaged


def _push(phone: Phone, file: PhoneFile) -> None:
    log.info("Pushing %s to %s", file.name, phone.address)
    part = f"{file.path}.part"
    phone.run(f"umask 0; mkdir -p {file.folder}")  # Or root would keep the shell's user out.
    for _ in range(2):
        with file.open() as source:
            phone.push(source, part)
        if _intact(phone, file, part):
            phone.run(f"chmod 755 {part} && mv {part} {file.path}")
            return
    _remove(phone, [part])
    raise DeviceError(f"{file.name} arrived damaged on the phone, twice. Try another cable.")


def _intact(phone: Phone, file: PhoneFile, path: str) -> bool:
    extra_s = file.size / _SLOWEST_HASH_BYTES_PER_S
    return phone.run(f"sha256sum {path}", extra_s=extra_s).startswith(file.sha256)


def _remove(phone: Phone, paths: Iterable[str]) -> None:
    for path in paths:
        phone.run(f"rm -f {path}; rmdir {path.rpartition('/')[0]}")
