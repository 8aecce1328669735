"""A deployment: a flow with its schedule and its defaults."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from coldlap.core.base import Spec
from coldlap.core.words import seconds_in


class Schedule(Spec):
    every: str | None = None
    """A period such as `2h`. Give this or `cron`."""
    cron: str | None = None
    """A cron expression such as `0 3 * * *`."""
    timezone: str = "UTC"
    """The time zone of the schedule."""

    @field_validator("every")
    @classmethod
    def _is_a_span(cls, every: str | None) -> str | None:
        if every is not None and seconds_in(every) < 1:
            raise ValueError("give at least 1s")
        return every

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError("give either every, such as 2h, or cron")
        return self


class Deployment(Spec):
    name: str = Field(pattern=r"^[\w.-]+$")
    """What commands call it. The default is the file's name."""
    description: str = ""
    """The text that Prefect shows for it."""
    flow: str = Field("benchmark", pattern=r"^\w+$")
    """An experiment, or the name of a file in `flows/`."""
    schedule: Schedule | None = None
    """Without one, it runs only on demand."""
    paused: bool = False
    """Whether the schedule is switched off."""
    pay_for_language_models: bool = False
    """Whether scheduled runs may pay for device minutes for models that need ExecuTorch's language
    kernels from a wheel, and for gated models once their weights can be read."""
    parameters: dict[str, Any] = {}
    """The flow's arguments, for scheduled runs and as the defaults of manual ones."""
