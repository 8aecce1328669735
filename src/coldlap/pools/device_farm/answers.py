"""What Device Farm answers. Enums are plain text, as real answers leave the documented ones."""

from datetime import datetime

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from coldlap.core.base import Record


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
