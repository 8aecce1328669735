"""A pool: a named set of like devices. Each kind adds its own settings to these."""

from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from coldlap.core.abilities import PoolAbilities
from coldlap.core.base import Name, Record, Spec

Platform = Literal["host", "android", "ios", "linux"]
Architecture = Literal["aarch64", "x86_64"]
ClockMode = Literal["locked", "fixed", "free"]


class Sampling(Spec):
    """How many laps a job takes."""

    min_laps: PositiveInt = 6
    max_laps: PositiveInt = 30
    precision: float = Field(0.02, gt=0, lt=1)
    """Stop once half the interval is at most this share of the median."""
    trust_within: PositiveFloat = 0.25
    """A result is untrusted when half its interval is more than this share of the median."""
    budget_s: PositiveFloat = 600
    """Past `min_laps`, start no lap after this long."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max_laps < self.min_laps:
            raise ValueError(f"max_laps ({self.max_laps}) must be at least min_laps")
        return self

    def exactly(self, laps: int) -> Self:
        return self.but(min_laps=laps, max_laps=laps)


class Pool(Spec):
    driver: ClassVar[str]
    """The `module:class` that reserves its devices, a `coldlap.pools.base.Driver`."""

    name: Name
    kind: str
    description: str = ""
    platform: Platform
    runtime: Name
    """The runtime of a job that names none."""
    runner: Name | None = None
    """The runner of every job, where the one that suits the runtime is not wanted."""
    threads: PositiveInt = 4
    """The thread count of a job that sets none."""
    memory_gb: PositiveFloat | None = None
    os_version: str | None = None
    """With `memory_gb`, what the plan holds against a model's needs."""
    sampling: Sampling = Sampling()
    lap_timeout_s: PositiveFloat = 600
    wait_timeout_s: PositiveFloat = 3600

    @property
    def abilities(self) -> PoolAbilities:
        return PoolAbilities()

    @property
    def runners(self) -> tuple[str, ...]:
        """Those that it can start. A job gets the first that suits its runtime and its model."""
        return ("native", "executor_runner", "llama_main")

    @property
    def clock_mode(self) -> ClockMode:
        return "free"


class Device(Record):
    """One physical unit, as a result names it."""

    id: str
    product: str
    """Such as "Google Pixel 3"."""
    os: str
    """Such as "Android 12"."""
    private: bool = True
    arn: str | None = None
    """A cloud's own name for a private unit."""
    simulated: bool = False
    fingerprint: dict[str, str] = {}
    """All else that could move a number: CPU, versions, root, frequencies."""
