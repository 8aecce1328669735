"""Places for files: a folder, or S3."""

import re
import shutil
from pathlib import Path
from typing import Protocol

from coldlap.core.addresses import without_secrets
from coldlap.core.errors import DeviceError, InputError
from coldlap.system.files import replacing


class Bucket(Protocol):
    """Whatever fails raises `DeviceError`."""

    def location(self, key: str) -> str: ...

    def has(self, key: str) -> bool: ...

    def put_once(self, key: str, body: bytes) -> None:
        """Writes JSON text, unless the key exists."""

    def put_file(self, key: str, source: Path) -> None: ...

    def get(self, key: str, target: Path) -> bool:
        """False if there is no such key."""


def bucket_at(url: str) -> Bucket:
    require_address(url)
    if url.startswith("s3://"):
        from coldlap.store.s3 import S3Bucket

        return S3Bucket(url)
    return Folder(Path(url.removeprefix("file://")).expanduser().absolute())


def require_address(url: str) -> None:
    scheme, found, place = url.partition("://")
    # A prefix or a folder may have an @ in its name.
    if without_secrets(url) != url and not re.fullmatch(r"[\w.~-]*/[^?#]*", place):
        raise InputError(
            f"The address of {without_secrets(url)} holds a login or a query. Leave that out of "
            "COLDLAP_PUBLISH_URL and COLDLAP_PROGRAMS_URL, and give S3's keys in "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    if found and scheme not in ("s3", "file"):
        raise InputError(
            f"Files cannot go to a {scheme}:// address. Set COLDLAP_PUBLISH_URL and "
            "COLDLAP_PROGRAMS_URL to a folder or s3://BUCKET/PREFIX, and name another S3 server "
            "in AWS_ENDPOINT_URL_S3."
        )


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def location(self, key: str) -> str:
        return str(self._root / key)

    def has(self, key: str) -> bool:
        return (self._root / key).exists()

    def put_once(self, key: str, body: bytes) -> None:
        if not self.has(key):
            _write(self._root / key, body)

    def put_file(self, key: str, source: Path) -> None:
        _write(self._root / key, source)

    def get(self, key: str, target: Path) -> bool:
        if found := self.has(key):
            _write(target, self._root / key)
        return found


def _write(target: Path, content: bytes | Path) -> None:
    try:
        with replacing(target) as scratch:
            if isinstance(content, Path):
                shutil.copyfile(content, scratch)
            else:
                scratch.write_bytes(content)
    except OSError as error:
        raise DeviceError(f"Cannot write {target}: {error.strerror}.") from error
