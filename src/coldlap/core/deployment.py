"""A deployment: a flow with its schedule and its defaults."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from coldlap.core.base import Spec
from coldlap.core.words import seconds_in


class Schedule(Spec):
    every: str | None = None
    cron: str | None = None
    timezone: str = "UTC"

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
    description: str = ""
    flow: str = Field("benchmark", pattern=r"^\w+$")
    """Both the file in `flows/` and the function in it."""
    schedule: Schedule | None = None
    paused: bool = False
    parameters: dict[str, Any] = {}
    """The defaults of a scheduled run and of a manual one alike."""
