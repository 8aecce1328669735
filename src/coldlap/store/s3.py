"""A bucket on S3 or a server like it. The endpoint and keys come from boto3's own settings."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import boto3
from boto3.exceptions import Boto3Error, S3UploadFailedError
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as BotoConnectionError

from coldlap.core.addresses import without_secrets
from coldlap.core.errors import DeviceError
from coldlap.system.files import replacing

_CONFIG = Config(connect_timeout=5, read_timeout=30, request_checksum_calculation="when_required")
_RETRIES = Config(retries={"mode": "standard", "total_max_attempts": 5})
# The reader of results inserts a key that is written twice again. So boto3 must not repeat such a
# PUT when its answer is lost: the outbox tries again later, and first asks whether it arrived.
_ONE_TRY = Config(retries={"total_max_attempts": 1})
_BUSY = (408, 429, 500, 502, 503, 504)


class S3Bucket:
    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        with self._errors(""):
            session = boto3.Session()
            self._client = session.client("s3", config=_CONFIG.merge(_RETRIES))
            self._once = session.client("s3", config=_CONFIG.merge(_ONE_TRY))

    def location(self, key: str) -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}"

    def has(self, key: str) -> bool:
        with self._errors(key, harmless=(404,)):
            self._client.head_object(Bucket=self._bucket, Key=self._prefix + key)
            return True
        return False

    def put_once(self, key: str, body: bytes) -> None:
        # Some servers ignore If-None-Match, and a role that may not list gets 403 for "absent".
        with self._errors(key, harmless=(403, 404)):
            self._once.head_object(Bucket=self._bucket, Key=self._prefix + key)
            return
        with self._errors(key, harmless=(412,)):
            self._once.put_object(
                Bucket=self._bucket,
                Key=self._prefix + key,
                Body=gzip.compress(body, mtime=0),
                ContentEncoding="gzip",
                ContentType="application/json",
                IfNoneMatch="*",
            )

    def put_file(self, key: str, source: Path) -> None:
        with self._errors(key):
            self._client.upload_file(str(source), self._bucket, self._prefix + key)

    def get(self, key: str, target: Path) -> bool:
        with self._errors(key, harmless=(404,)), replacing(target) as scratch:
            about = self._client.head_object(Bucket=self._bucket, Key=self._prefix + key)
            # Unlike a plain GET, this also asks again for a part whose stream breaks.
            self._client.download_file(self._bucket, self._prefix + key, str(scratch))
            if about.get("ContentEncoding") == "gzip":
                scratch.write_bytes(gzip.decompress(scratch.read_bytes()))
            return True
        return False

    @contextmanager
    def _errors(self, key: str, harmless: tuple[int, ...] = ()) -> Iterator[None]:
        try:
            yield
        except (ClientError, BotoCoreError, Boto3Error, ValueError) as error:
            # A failed transfer wraps the server's answer.
            refusal = error.__context__ if isinstance(error, S3UploadFailedError) else error
            # A server's message can quote the key id, so only its code is passed on.
            status, cause = None, without_secrets(str(error)).rstrip(".")
            if isinstance(refusal, ClientError):
                status = refusal.response["ResponseMetadata"]["HTTPStatusCode"]
                cause = refusal.response["Error"]["Code"]
            if status not in harmless:
                mend = _mend(refusal, status)
                raise DeviceError(f"S3 failed for {self.location(key)}: {cause}. {mend}") from None


def _mend(error: BaseException | None, status: int | None) -> str:
    if status in _BUSY:
        return "The server is busy or failing; try again later."
    if isinstance(error, BotoConnectionError | HTTPClientError):
        return "Check the network and AWS_ENDPOINT_URL_S3."
    return "Check the bucket, AWS_ENDPOINT_URL_S3 and the credentials."
