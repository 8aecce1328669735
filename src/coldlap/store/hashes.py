"""Remembers the hashes of large files, which would cost seconds at every run."""

import time
from pathlib import Path

from coldlap.core.base import digest
from coldlap.store.home import Home
from coldlap.system.files import replacing, sha256_of

_WORTH_KEEPING_BYTES = 2**20


def known_sha256(home: Home, path: Path) -> str:
    stat = path.stat()
    # A file that has only just changed could change again within one tick of its timestamp.
    if stat.st_size < _WORTH_KEEPING_BYTES or time.time() - stat.st_ctime < 2:
        return sha256_of(path)
    note = home.path / "hashes" / digest(str(path), stat.st_ino, stat.st_size, stat.st_ctime_ns)
    if not note.exists():
        with replacing(note) as scratch:
            scratch.write_text(sha256_of(path))
    return note.read_text()
