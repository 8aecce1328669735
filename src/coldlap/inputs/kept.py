"""Files of inputs, kept by hash and shared through `COLDLAP_PROGRAMS_URL` as programs are."""

import hashlib
import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from coldlap.core.errors import DeviceError
from coldlap.store.buckets import bucket_at
from coldlap.store.home import Home, known_sha256
from coldlap.system.files import replacing, sha256_of

log = logging.getLogger(__name__)

FOLDER = "inputs"


def keep(home: Home, content: bytes, *, share: bool = True) -> Path:
    """The file's name is its hash. A damaged copy is replaced, here and where it is shared."""
    path = home.path / FOLDER / hashlib.sha256(content).hexdigest()
    if _is_intact(home, path):
        path.touch()
    else:
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    if share and home.programs_url:
        bucket, key = bucket_at(home.programs_url), f"{FOLDER}/{path.name}"
        try:
            with TemporaryDirectory(prefix="coldlap-") as folder:
                if (
                    not bucket.get(key, copy := Path(folder, "copy"))
                    or sha256_of(copy) != path.name
                ):
                    bucket.put_file(key, path)
        except DeviceError as error:
            log.warning("%s The inputs are not shared yet.", error)
    return path


def find(home: Home, sha256: str) -> Path | None:
    path = home.path / FOLDER / sha256
    if not _is_intact(home, path) and home.programs_url:
        bucket_at(home.programs_url).get(f"{FOLDER}/{sha256}", path)
    return path if _is_intact(home, path) else None


def prune(home: Home, unused_s: float) -> None:
    """Each run makes its inputs again, so only `reproduce` can miss these."""
    for path in (home.path / FOLDER).glob("*"):
        if time.time() - path.stat().st_mtime > unused_s:
            path.unlink(missing_ok=True)


def _is_intact(home: Home, path: Path) -> bool:
    return path.is_file() and known_sha256(home, path) == path.name
