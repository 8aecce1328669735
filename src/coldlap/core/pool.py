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
    """The least laps of a job. Device Farm takes just this many."""
    max_laps: PositiveInt = 30
    """The most laps of a job."""
    precision: float = Field(0.02, gt=0, lt=1)
    """Laps stop once the interval is within this share of the median on each side."""
    trust_within: PositiveFloat = 0.25
    """A result is untrusted when half its interval is more than this share of the median."""
    max_slowdown: PositiveFloat = 0.1
    """A lap is marked if its device ran slower than usual by more than this share, or if it waited
    for a core for more than half this share of its time."""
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
    """What commands call it. The default is the file's name."""
    kind: str
    """How its devices are reached: `host`, `adb`, `ssh`, `device_farm`, `iphone` or a plugin's."""
    description: str = ""
    """A line for listings."""
    platform: Platform
    """What its devices run."""
    runtime: Name
    """The runtime of a job that names none."""
    runner: Name | None = None
    """The runner of every job. By default it is the one that suits the runtime."""
    threads: PositiveInt = 4
    """The thread count of a job that sets none."""
    memory_gb: PositiveFloat | None = None
    """The memory of its devices. A model that needs more is skipped."""
    os_version: str | None = None
    """The OS version of its devices. A model that needs a later one is skipped."""
    sampling: Sampling = Sampling()
    lap_timeout_s: PositiveFloat = 600
    """A lap that takes longer counts as hung, and is ended."""
    wait_timeout_s: PositiveFloat = 3600
    """How long a job waits for a device, and then in Device Farm's queue."""

    @property
    def abilities(self) -> PoolAbilities:
        return PoolAbilities()

    @property
    def runners(self) -> tuple[str, ...]:
        """Those that it can start. A job gets the first that suits its runtime and its model."""
        return ("native", "executor_runner", "llama_main")

    def sustaining(self, seconds: float) -> Self:
        """The same pool, with room for laps that work for so long and then have to cool."""
        return self.model_copy(update={"lap_timeout_s": self.lap_timeout_s + seconds})

    @property
    def clock_mode(self) -> ClockMode:
        return "free"

    @property
    def clock_setting(self) -> str:
        """All in its file that sets how fast a device runs. Each setting has its usual speed."""
        return self.clock_mode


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
