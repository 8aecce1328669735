"""What the file of a pool may set, if its devices run the lap script."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from coldlap.core.abilities import PoolAbilities
from coldlap.core.base import Name, Spec
from coldlap.core.pool import ClockMode, Pool
from coldlap.leases.readiness import Cooldown, HealthRules

System = Literal["android", "linux"]

_LOCKED_LIMITS = {"max_c": 36.5, "hot_c": 38.5}


class Clocks(Spec):
    mode: ClockMode = "free"
    """`locked` needs root. `fixed` is Android's own fixed performance mode."""
    percent: int = Field(50, ge=1, le=100)
    """Each cluster is locked at its lowest frequency that reaches this share of its highest. A
    change moves every figure, so rename the pool too."""
    cores: Literal["big", "all"] = "big"
    """`big` keeps the runner off the slowest cluster, if the others have enough cores."""
    min_ceiling: int = Field(90, ge=0, le=100)
    """With free clocks, a lap is marked if a cluster that it uses is allowed less than this many
    per cent of its top frequency. Lower it for a device that is capped on purpose."""
    stop_thermal_daemons: bool = False
    """Stops `thermal-engine` during laps, which is part of the protection against overheating."""

    @model_validator(mode="before")
    @classmethod
    def _mode_alone(cls, value: object) -> object:
        return {"mode": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _only_when_locked(self) -> Self:
        if self.stop_thermal_daemons and self.mode != "locked":
            raise ValueError("stop_thermal_daemons goes only with 'mode: locked'")
        return self


class ShellPool(Pool):
    system: ClassVar[System]
    noun: ClassVar[str]
    """What messages call one of its devices."""
    ways_to_root: ClassVar[str]
    """The ways to root that are tried, and how to open one."""
    home_umask: ClassVar[str] = "0"

    root: bool = False
    """Whether laps run as root, by `su` or `adb root` on a phone and by `sudo -n` on a board. A
    device that does not grant it is refused."""
    cooldown: Cooldown = Cooldown()
    clocks: Clocks = Clocks()
    """`clocks: locked` is short for `clocks: {mode: locked}`."""
    iterations: PositiveInt = 50
    """The least timed executions in a lap. A language model's lap times one generation."""
    warmup: NonNegativeInt = 10
    """The least executions before those. A language model's lap warms up with one generation."""
    lap_s: NonNegativeFloat = 1
    """The least time for which a lap is timed. It warms up for half as long, so that the governor
    has raised the clock."""
    turns_s: PositiveFloat = 1
    """How long the laps of a pair take turns."""
    max_drift: float = Field(0.1, gt=0)
    """A lap is marked if its last iterations differ from its first by more than this share."""

    @model_validator(mode="after")
    def _root_to_lock(self) -> Self:
        if self.clocks.mode == "locked" and not self.root:
            raise ValueError("locked clocks need 'root: true'; without root use free")
        return self

    def sustaining(self, seconds: float) -> Self:
        """The device's own protection against heat stays on."""
        cooldown = self.cooldown.but(max_wait_s=self.cooldown.max_wait_s + 2 * seconds)
        clocks = self.clocks.but(stop_thermal_daemons=False)
        return (
            super().sustaining(seconds).model_copy(update={"cooldown": cooldown, "clocks": clocks})
        )

    @property
    def clock_mode(self) -> ClockMode:
        return self.clocks.mode

    @property
    def clock_setting(self) -> str:
        return f"{self.clocks.percent} %" if self.clocks.mode == "locked" else self.clocks.mode

    @property
    @abstractmethod
    def home(self) -> str:
        """coldlap's folder on a device. It needs no quotes in a command."""

    @property
    def without_root(self) -> str:
        """Why a device that grants no root is refused."""
        return f"it grants no root {self.ways_to_root}, or use a pool without 'root: true'"

    @property
    def host_silence_s(self) -> float:
        """After so long without a line from the host, the script gives up. 0 is never."""
        return 0


class AndroidPool(ShellPool):
    system: ClassVar[System] = "android"
    noun: ClassVar[str] = "phone"
    ways_to_root: ClassVar[str] = (
        "by `su 0`, `su -c` or `adb root`. Allow Shell in its root manager"
    )

    platform: Literal["android"] = "android"
    runtime: Name = "android"

    @model_validator(mode="before")
    @classmethod
    def _warmer_when_locked(cls, data: Any) -> Any:
        """A locked lap heats slowly, and its clock is proved, so it needs less of a margin."""
        clocks, given = data.get("clocks"), data.get("cooldown", {})
        mode = clocks.get("mode") if isinstance(clocks, dict) else clocks
        if (
            mode != "locked"
            or not isinstance(given, dict)
            or given.keys() & {"hot_c", "above_idle_c"}
        ):
            return data
        return data | {"cooldown": _LOCKED_LIMITS | given}

    @property
    def home(self) -> str:
        return "/data/local/tmp/coldlap"


class AttachedPool(ShellPool):
    """A pool whose devices this machine reaches itself, through adb or SSH."""

    about_programs: ClassVar[str]
    """What to tell someone whose device lacks a program that the lap script needs."""

    health: HealthRules = HealthRules()
    """When a device that keeps failing is taken out of use."""
    call_timeout_s: PositiveFloat = 20
    """How long a device may stay silent, outside a lap."""
    absent_timeout_s: NonNegativeFloat = 20
    """How long a job waits while the pool has no usable device at all."""
    keep_free_mb: NonNegativeFloat = 500
    """The storage that coldlap leaves free on a device."""
    copy_ahead: bool = True
    """After a run, copy its files to each idle device that has room for them."""

    @property
    def abilities(self) -> PoolAbilities:
        return PoolAbilities(turns=True)

    @abstractmethod
    def names(self, device: str, address: str) -> bool:
        """Whether the pool's file allows a device by these names."""

    def describes(self, properties: Mapping[str, str]) -> bool:
        """Whether the pool's file asks for a device with these properties."""
        return True
