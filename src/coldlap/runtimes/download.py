"""Fetches a runtime's archive, and the checksum that is published beside it."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import httpx
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.errors import DeviceError, InputError
from coldlap.runtimes.archives import MAX_BYTES
from coldlap.system.clock import pause
from coldlap.system.files import sha256_of
from coldlap.system.text import decoded

log = logging.getLogger(__name__)

_RETRIED = retry(
    retry=retry_if_exception_type(DeviceError),
    stop=stop_after_attempt(3),
    wait=wait_exponential(0.25),
    sleep=pause,
    reraise=True,
)


@_RETRIED
def published_checksum(url: str) -> str:
    """The checksum in a file such as `sha256sum` writes."""
    text = decoded(b"".join(_chunks(url, max_bytes=2**20)))
    found = set(re.findall(r"\b[0-9a-f]{64}\b", text.lower()))
    if len(found) != 1:
        raise InputError(
            f"{without_secrets(url)} holds {len(found)} SHA-256 checksums. "
            "Point sha256_url at a file that holds only the archive's."
        )
    return str(found.pop())


@_RETRIED
def download(url: str, sha256: str | None, path: Path) -> None:
    log.info("Fetching %s", without_secrets(url))
    with path.open("wb") as file:
        file.writelines(_chunks(url, MAX_BYTES))
    if sha256:
        verify(path, sha256, without_secrets(url))


def verify(path: Path, sha256: str, source: str) -> None:
    if (actual := sha256_of(path)) != sha256.lower():
        raise InputError(
            f"{source} has the SHA-256 {actual}, not {sha256}. "
            "If it was meant to change, update the runtime's checksum."
        )


def _chunks(url: str, max_bytes: int) -> Iterator[bytes]:
    shown, address = without_secrets(url), with_quoted_login(url)
    try:
        with httpx.stream("GET", address, follow_redirects=True, timeout=60) as response:
            if not response.is_success:
                passing = response.is_server_error or response.status_code == 429
                raise (DeviceError if passing else InputError)(
                    f"{shown} answered {response.status_code} {response.reason_phrase}. "
                    "Check the address in the runtime's file."
                )
            size = 0
            for chunk in response.iter_bytes():
                pause()
                if (size := size + len(chunk)) > max_bytes:
                    raise InputError(f"{shown} is larger than the limit of {max_bytes:,} bytes.")
                yield chunk
    except (httpx.InvalidURL, ValueError):  # Their texts can quote part of a password.
        raise InputError(
            f"{shown} or its proxy is not a valid URL. Correct the runtime's file, or HTTP_PROXY "
            "and HTTPS_PROXY."
        ) from None
    except httpx.HTTPError as error:
        reason = without_secrets(str(error))
        raise DeviceError(f"Could not fetch {shown}: {reason}. Try again later.") from None
