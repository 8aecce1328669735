"""Calls Device Farm and reads its answers, with retries that can be interrupted.

Enums in answers are plain text, because the real service sends undocumented values.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlsplit

import boto3
import tenacity
from botocore import exceptions
from botocore.config import Config
from botocore.loaders import create_loader
from botocore.session import Session
from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from coldlap.core.base import Record
from coldlap.core.errors import ColdlapError, DeviceError, InputError
from coldlap.system.clock import pause
from coldlap.system.network import is_loopback

A = TypeVar("A", bound="Answer")
T = TypeVar("T")

_REGION = "us-west-2"  # The service exists nowhere else.
_TRIES = 7

# botocore's own retries are off: they would send a ScheduleRun twice, and Ctrl-C cannot end them.
_CONFIG = Config(retries={"total_max_attempts": 1}, connect_timeout=15, read_timeout=60)
_MODELS = create_loader()
"""Shared, since reading botocore's data takes most of a new session's time."""
_THROTTLED = {"ThrottlingException", "LimitExceededException", "TooManyRequestsException"}
_EXPIRED = {"ExpiredToken", "ExpiredTokenException", "RequestExpired"}
_UNKNOWN_KEY = {"UnrecognizedClientException", "InvalidSignatureException"}
_SIGN_IN = "Sign in as for the AWS CLI, for example with AWS_PROFILE or `aws sso login`."


class TransientError(DeviceError):
    """The request had no effect, and may succeed if it is sent again."""


class AnswerLostError(TransientError):
    """No answer came, so the request may or may not have had its effect."""


class Client:
    def __init__(self, profile: str | None, poll_s: float, wait: Callable[[float], None] = pause):
        self.profile, self.poll_s, self.wait = profile, poll_s, wait

    @cached_property
    def _aws(self) -> Any:
        core = Session(profile=self.profile)
        core.register_component("data_loader", _MODELS)
        session = boto3.Session(botocore_session=core)
        return session.client("devicefarm", region_name=_REGION, config=_CONFIG)

    @cached_property
    def simulated(self) -> bool:
        """Whether the service is on this machine, where AWS cannot be."""
        return is_loopback(urlsplit(self._aws.meta.endpoint_url).hostname or "")

    def call(self, operation: str, *, repeatable: bool = True, **request: Any) -> dict[str, Any]:
        """Sends a request. After a lost answer, it is sent again only if it is `repeatable`."""
        return self.retrying(lambda: self._send(operation, request), repeatable=repeatable)

    def one(self, kind: type[A], operation: str, key: str, **request: Any) -> A:
        return kind.model_validate(self.call(operation, **request)[key])

    def every(self, kind: type[A], operation: str, key: str, **request: Any) -> Iterator[A]:
        """Yields the items of every page. Unlike boto3's paginator, it retries a single page."""
        while True:
            page = self.call(operation, **request)
            yield from map(kind.model_validate, page.get(key, ()))
            if not page.get("nextToken"):
                return
            request["nextToken"] = page["nextToken"]

    def retrying(self, attempt: Callable[[], T], *, repeatable: bool = True) -> T:
        final = () if repeatable else AnswerLostError
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError)
            & tenacity.retry_if_not_exception_type(final),
            stop=tenacity.stop_after_attempt(_TRIES),
            wait=tenacity.wait_random_exponential(self.poll_s / 8, max=2 * self.poll_s),
            sleep=self.wait,
            reraise=True,
        )(attempt)

    def _send(self, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        what = f"Device Farm's {operation.title().replace('_', '')}"
        try:
            return dict(getattr(self._aws, operation)(**request))
        except exceptions.ClientError as error:
            if error.response.get("Error", {}).get("Code") in _EXPIRED:
                # A new session reads the credentials again, which something may have renewed.
                self.__dict__.pop("_aws", None)
            raise _refusal(what, error) from None
        except (exceptions.EndpointConnectionError, exceptions.ConnectTimeoutError) as error:
            raise TransientError(f"{what} could not be reached: {error}") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise AnswerLostError(f"{what} gave no answer: {error}") from None
        except exceptions.ParamValidationError as error:
            raise InputError(
                f"{what} was given invalid values. Check the pool's file. {error}"
            ) from None
        # botocore raises RuntimeError when credentials are still expired after a refresh.
        except (exceptions.BotoCoreError, ValueError, RuntimeError) as error:
            self.__dict__.pop("_aws", None)
            raise InputError(f"AWS access is not set up: {error}. {_SIGN_IN}") from None


def _refusal(what: str, error: exceptions.ClientError) -> ColdlapError:
    code = error.response.get("Error", {}).get("Code", "")
    message = error.response.get("Error", {}).get("Message", "")
    said = f"{what} answered {code}: {message.rstrip('. ')}."
    if code in _THROTTLED:
        return TransientError(said)
    if code in _EXPIRED:
        return TransientError(f"{said} Renew the AWS credentials.")
    if code in _UNKNOWN_KEY:
        return InputError(f"{said} {_SIGN_IN}")
    if code == "AccessDeniedException":
        return InputError(f"{said} Attach the IAM policy in docs/device-farm.md.")
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    # IdempotencyException says that a like request was taken, so its run may exist.
    if status >= 500 or code == "IdempotencyException":
        return AnswerLostError(said)
    return DeviceError(said)


class Answer(Record):
    model_config = ConfigDict(alias_generator=to_camel)

    arn: str
    name: str = ""


class Rule(Record):
    attribute: str = ""
    operator: str = ""
    value: str = ""
    """JSON inside a string."""


class DevicePool(Answer):
    rules: tuple[Rule, ...] = ()


class Phone(Answer):
    """A kind of phone: a fleet, a model and an OS. Any unit of it may serve a run."""

    manufacturer: str = ""
    model: str = ""
    platform: str = ""
    os: str = ""
    type: str = "PHYSICAL"
    fleet_type: str = "PUBLIC"
    availability: str = ""

    @property
    def product(self) -> str:
        """The model with its maker, which some models' names already begin with."""
        if self.model.lower().startswith(self.manufacturer.lower()):
            return self.model or self.name
        return f"{self.manufacturer} {self.model}"

    @property
    def system(self) -> str:
        return f"{'iOS' if self.platform == 'IOS' else self.platform.title()} {self.os}"


class Unit(Answer):
    """One private phone."""

    device_arn: str = ""
    udid: str = ""
    labels: tuple[str, ...] = ()
    status: str = ""


class Upload(Answer):
    type: str = ""
    status: str = ""
    created: datetime | None = None
    url: str = Field("", repr=False)
    message: str = ""
    metadata: str = ""


class Minutes(Record):
    total: float = 0
    metered: float = 0


class Execution(Answer):
    """A run, or the job that it has for one phone."""

    status: str = ""
    result: str = ""
    result_code: str = ""
    message: str = ""
    device_minutes: Minutes | None = None
    device: Phone | None = None
    instance_arn: str | None = None

    @property
    def completed(self) -> bool:
        return self.status == "COMPLETED"

    @property
    def queued(self) -> bool:
        return self.status.startswith(("PENDING", "SCHEDULING"))

    @property
    def outcome(self) -> str:
        detail = " ".join(f"{self.result_code} {self.message}".split())
        return f"{self.result} ({detail})" if detail else self.result


class Artifact(Answer):
    type: str = ""
    url: str = Field("", repr=False)
