"""A bucket on S3 or a server like it. The endpoint and keys come from boto3's own settings."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from coldlap.core.errors import DeviceError
from coldlap.system.files import replacing

# boto3 must not repeat a PUT whose answer was lost: the caller first asks whether it arrived.
_ONE_TRY = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"total_max_attempts": 1},
    request_checksum_calculation="when_required",
)


class S3Bucket:
    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        with self._errors(""):
            self._client = boto3.Session().client("s3", config=_ONE_TRY)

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
            self._client.head_object(Bucket=self._bucket, Key=self._prefix + key)
            return
        with self._errors(key, harmless=(412,)):
            self._client.put_object(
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
            found = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)
            with scratch.open("wb") as file:
                if found.get("ContentEncoding") == "gzip":
                    file.write(gzip.decompress(found["Body"].read()))
                else:
                    file.writelines(found["Body"].iter_chunks(2**20))
            return True
        return False

    @contextmanager
    def _errors(self, key: str, harmless: tuple[int, ...] = ()) -> Iterator[None]:
        try:
            yield
        except (ClientError, BotoCoreError, Boto3Error, ValueError) as error:
            answer = error.response if isinstance(error, ClientError) else None
            if answer and answer["ResponseMetadata"]["HTTPStatusCode"] in harmless:
                return
            # A server's message can quote the key id, so only its code is passed on.
            cause = answer["Error"]["Code"] if answer else str(error).rstrip(".")
            raise DeviceError(
                f"S3 failed for {self.location(key)}: {cause}. "
                "Check the bucket, AWS_ENDPOINT_URL_S3 and the credentials."
            ) from None
