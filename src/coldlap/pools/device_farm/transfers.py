"""Uploads a run's files to Device Farm, and fetches the output of its laps.

The presigned URL of a transfer is a secret, so no message holds one.
"""

import logging
import re
import shutil
import time
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx

from coldlap.core.base import digest
from coldlap.core.errors import ColdlapError, DeviceError, InputError
from coldlap.core.words import megabytes
from coldlap.pools.device_farm.client import Artifact, Client, TransientError, Upload
from coldlap.runtimes.download import unpack
from coldlap.system.clock import now, pause
from coldlap.system.files import sha256_of

Content = Path | bytes

_CHUNK_BYTES = 1 << 20
_TIMEOUT = httpx.Timeout(120, connect=15)

log = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 4 * 10**9
# Uploads are deleted after 30 days, and a run may first queue for one.
_REUSE_FOR = timedelta(days=28)
_PROCESSING_TIMEOUT_S = 1200

MAX_DOWNLOAD_BYTES = 256 * 2**20
# `keep.sh` writes each lap to a file, and then again to the spec's output.
_KEY = r"\d{1,6}-\d-\d{1,10}"
_FILE = re.compile(rf"lap-({_KEY})\.txt")
_ECHO = re.compile(rf"coldlap-(lap|end) ({_KEY})\|(.*)")


@dataclass(frozen=True)
class UploadFile:
    """A file to upload. It is named by its content, and made only if Device Farm lacks it."""

    type: str
    """Device Farm's upload type."""
    suffix: str
    content: Content | Mapping[str, Content]
    """One file, or the members of a zip archive."""

    def name(self) -> str:
        if isinstance(self.content, Mapping):
            key = digest({name: _sha256(member) for name, member in self.content.items()})
        else:
            key = _sha256(self.content)
        return f"coldlap-{key[:32]}{self.suffix}"

    def size_bytes(self) -> int:
        parts = self.content.values() if isinstance(self.content, Mapping) else [self.content]
        return sum(len(each) if isinstance(each, bytes) else each.stat().st_size for each in parts)

    def write(self, path: Path) -> None:
        if isinstance(self.content, bytes):
            path.write_bytes(self.content)
        elif isinstance(self.content, Path):
            shutil.copyfile(self.content, path)
        else:
            # Weights hardly compress, so the members are stored.
            with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
                for name, member in self.content.items():
                    pause()
                    if isinstance(member, bytes):
                        archive.writestr(name, member)
                    else:
                        archive.write(member, name)


class Output(NamedTuple):
    slot: int
    attempt: int
    started_at: datetime
    text: str


class Outputs(NamedTuple):
    laps: list[Output]
    tail: str = ""
    """The end of what the spec printed, which says why laps are missing."""


def upload(client: Client, project: str, file: UploadFile) -> str:
    """Returns the ARN of a ready upload of this content, reusing one that the project has."""
    if (size_bytes := file.size_bytes()) > MAX_UPLOAD_BYTES:
        raise InputError(
            f"The {file.type} upload would be {size_bytes / 1e9:.1f} GB, and Device Farm takes "
            "4 GB. Choose a quantized config, or a pool on a desk."
        )
    name = file.name()
    for old in client.every(Upload, "list_uploads", "uploads", arn=project, type=file.type):
        fresh = old.created and now() - old.created < _REUSE_FOR
        if old.name == name and old.status == "SUCCEEDED" and fresh:
            return old.arn
    if size_bytes > 2**20:
        log.info("Uploading %s to Device Farm", megabytes(size_bytes))
    with TemporaryDirectory(prefix="coldlap-") as scratch:
        file.write(path := Path(scratch, name))
        arn = client.retrying(lambda: _put(client, project, file.type, path))
    deadline = time.monotonic() + _PROCESSING_TIMEOUT_S
    while (found := client.one(Upload, "get_upload", "upload", arn=arn)).status != "SUCCEEDED":
        if found.status == "FAILED":
            reason = f"{found.message} {found.metadata}".strip() or "It gave no reason."
            raise DeviceError(f"Device Farm refused the {file.type} upload. {reason}")
        if time.monotonic() > deadline:
            raise DeviceError(f"The {file.type} upload stayed {found.status}. Try again later.")
        client.wait(client.poll_s / 5)
    return arn


def members_of(folder: Path, under: str = "") -> dict[str, Content]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {under + path.relative_to(folder).as_posix(): path for path in files}


def fetch_outputs(client: Client, job: str, slots: Collection[int]) -> Outputs:
    """Returns a job's laps from its archive, and any that it lacks from the spec's output."""
    laps, printed = [], Outputs([])
    with TemporaryDirectory(prefix="coldlap-") as scratch:
        archive, text = Path(scratch, "artifacts.zip"), Path(scratch, "output.txt")
        try:
            if _get(client, job, "CUSTOMER_ARTIFACT", archive):
                unpack(archive, folder := Path(scratch, "artifacts"), MAX_DOWNLOAD_BYTES)
                for path in folder.rglob("lap-*"):
                    if name := _FILE.fullmatch(path.name):
                        laps.append(_output(name[1], path.read_text("utf-8", "replace")))
        except ColdlapError as error:
            log.warning("%s Reading the test spec's output instead.", error)
        incomplete = not {lap.slot for lap in laps}.issuperset(slots)
        if incomplete and _get(client, job, "TESTSPEC_OUTPUT", text):
            printed = read_spec_output(text.read_text("utf-8", "replace"))
    found = {(lap.slot, lap.attempt): lap for lap in (*printed.laps, *laps) if lap.slot in slots}
    return Outputs(sorted(found.values()), printed.tail)


def read_spec_output(text: str) -> Outputs:
    lines: dict[str, list[str]] = defaultdict(list)
    laps, said, phase = [], [], ""
    for line in text.splitlines():
        if echo := _ECHO.search(line):
            lines[echo[2]].append(echo[3])
            if echo[1] == "end":
                laps.append(_output(echo[2], "\n".join(lines.pop(echo[2]))))
        elif entered := re.search(r"#+ Entering phase (\w+)", line):
            phase = entered[1]
        elif phase == "test" and line.strip() and "[devicefarm]" not in line.lower():
            said.append(line.strip()[:200])
    return Outputs(laps, " / ".join(said[-3:]))


def _put(client: Client, project: str, kind: str, path: Path) -> str:
    """Sends the file as a new upload, since an earlier try's URL may have expired."""
    request = {"projectArn": project, "name": path.name, "type": kind}
    new = client.one(Upload, "create_upload", "upload", **request)
    # S3 refuses a chunked body, which httpx sends unless it is told the length.
    length = {"Content-Length": str(path.stat().st_size)}
    what = f"The upload of {path.name}"
    with _transfer(what, "PUT", new.url, content=_chunks(path), headers=length):
        return new.arn


def _get(client: Client, job: str, kind: str, path: Path) -> bool:
    """Downloads the job's artifact of this kind, and returns whether there is one."""

    def attempt() -> bool:
        # Listed anew for each try, because a URL expires.
        artifacts = client.every(Artifact, "list_artifacts", "artifacts", arn=job, type="FILE")
        if not (url := next((a.url for a in artifacts if a.type == kind and a.url), None)):
            return False
        with (
            _transfer(f"The download of {path.name}", "GET", url) as reply,
            path.open("wb") as file,
        ):
            for chunk in reply.iter_bytes(_CHUNK_BYTES):
                pause()
                file.write(chunk)
                if file.tell() > MAX_DOWNLOAD_BYTES:
                    raise DeviceError(
                        f"{path.name} is larger than the limit of {MAX_DOWNLOAD_BYTES} bytes."
                    )
        return True

    return client.retrying(attempt)


@contextmanager
def _transfer(what: str, method: str, url: str, **request: Any) -> Iterator[httpx.Response]:
    """Makes one request. Any failure is transient, since the next try has a fresh URL."""
    try:
        with httpx.stream(method, url, timeout=_TIMEOUT, **request) as reply:
            if not reply.is_success:
                raise TransientError(f"{what} got HTTP {reply.status_code}.")
            yield reply
    except httpx.HTTPError as error:
        raise TransientError(f"{what} broke off ({type(error).__name__}).") from None


def _sha256(content: Content) -> str:
    return sha256(content).hexdigest() if isinstance(content, bytes) else sha256_of(content)


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            pause()
            yield chunk


def _output(key: str, text: str) -> Output:
    slot, attempt, epoch_s = map(int, key.split("-"))
    return Output(slot, attempt, datetime.fromtimestamp(epoch_s, UTC), text)
