"""Puts files into a project. The project's own list of uploads is the cache."""

import logging
import time
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.words import megabytes
from coldlap.pools.device_farm.answers import Upload
from coldlap.pools.device_farm.client import Client
from coldlap.pools.device_farm.transfer import send
from coldlap.pools.device_farm.upload_file import UploadFile
from coldlap.system.clock import now

log = logging.getLogger(__name__)

LIMIT_BYTES = 4 * 10**9
# Uploads are deleted after 30 days, and a run may first queue for one.
_REUSE_FOR = timedelta(days=28)
_PROCESSING_TIMEOUT_S = 1200


def upload(client: Client, project: str, file: UploadFile) -> str:
    """The ARN of an upload of this content that is ready for a run."""
    if (size_bytes := file.size_bytes()) > LIMIT_BYTES:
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
        return _processed(client, client.retrying(lambda: _put(client, project, file.type, path)))


def _put(client: Client, project: str, kind: str, path: Path) -> Upload:
    """Each try has an upload of its own, so one whose URL has expired is left behind."""
    new = client.one(
        Upload, "create_upload", "upload", projectArn=project, name=path.name, type=kind
    )
    send(path, new.url)
    return new


def _processed(client: Client, sent: Upload) -> str:
    deadline = time.monotonic() + _PROCESSING_TIMEOUT_S
    while (found := client.one(Upload, "get_upload", "upload", arn=sent.arn)).status != "SUCCEEDED":
        if found.status == "FAILED":
            reason = f"{found.message} {found.metadata}".strip() or "It gave no reason."
            raise DeviceError(f"Device Farm refused the {sent.type} upload. {reason}")
        if time.monotonic() > deadline:
            raise DeviceError(f"The {sent.type} upload stayed {found.status}. Try again later.")
        client.wait(client.poll_s / 5)
    return sent.arn
