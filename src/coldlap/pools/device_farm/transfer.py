"""Streams files to and from presigned URLs. Such a URL is a secret, so no message holds one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from coldlap.core.errors import DeviceError
from coldlap.pools.device_farm.client import TransientError
from coldlap.system.clock import pause
from coldlap.system.files import replacing

_CHUNK_BYTES = 1 << 20
_TIMEOUT = httpx.Timeout(120, connect=15)


def send(path: Path, url: str) -> None:
    # S3 refuses a chunked body, which httpx sends unless it is told the length.
    length = {"Content-Length": str(path.stat().st_size)}
    with _transfer(f"The upload of {path.name}", "PUT", url, _chunks(path), length):
        pass


def receive(url: str, path: Path, limit_bytes: int) -> None:
    with (
        _transfer(f"The download of {path.name}", "GET", url) as response,
        replacing(path) as scratch,
        scratch.open("wb") as file,
    ):
        for chunk in response.iter_bytes(_CHUNK_BYTES):
            pause()
            file.write(chunk)
            if file.tell() > limit_bytes:
                raise DeviceError(f"{path.name} is larger than the limit of {limit_bytes} bytes.")


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            pause()
            yield chunk


@contextmanager
def _transfer(
    what: str,
    method: str,
    url: str,
    content: Iterator[bytes] | None = None,
    headers: dict[str, str] | None = None,
) -> Iterator[httpx.Response]:
    """Every failure is transient, since the caller's next try has a fresh URL."""
    try:
        with httpx.stream(method, url, content=content, headers=headers, timeout=_TIMEOUT) as reply:
            if not reply.is_success:
                raise TransientError(f"{what} got HTTP {reply.status_code}.")
            yield reply
    except httpx.HTTPError as error:
        raise TransientError(f"{what} broke off ({type(error).__name__}).") from None
