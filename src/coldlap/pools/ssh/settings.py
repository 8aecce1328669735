"""What the file of an `ssh` pool may set."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from coldlap.core.base import Name
from coldlap.core.pool import Architecture, Sampling
from coldlap.core.runtime import INSTALLED
from coldlap.leases.readiness import Cooldown, Sensor
from coldlap.pools.shell.settings import AttachedPool, System

CpuCelsius = Annotated[float, Field(ge=10, le=110)]


class BoardCooldown(Cooldown):
    """Temperatures are the processor's."""

    sensors: ClassVar[tuple[Sensor, ...]] = ("cpu",)
    default_max_c: ClassVar[float] = 65

    max_c: CpuCelsius | None = None
    """No lap starts above this. The default is 65."""
    hot_c: CpuCelsius = 80
    """A lap that ends above this is marked. A Raspberry Pi silently throttles from 80 °C."""
    blind_rest_s: NonNegativeFloat = 0
    """The rest before each lap on a board with no sensor, which is usually a virtual machine."""


class Settings(AttachedPool):
    driver: ClassVar[str] = "coldlap.pools.ssh.driver:PoolDriver"
    system: ClassVar[System] = "linux"
    noun: ClassVar[str] = "board"
    ways_to_root: ClassVar[str] = (
        "by `sudo -n` or by its login. Allow this user sudo without a password"
    )
    home_umask: ClassVar[str] = "077"
    about_programs: ClassVar[str] = "Install coreutils and util-linux on it"

    platform: Literal["linux"] = "linux"
    runtime: Name = INSTALLED
    hosts: tuple[str, ...] = Field(min_length=1)
    """Names as OpenSSH knows them. Two names for one board count once."""
    ssh_config: Path | None = None
    """Read in place of the user's own ~/.ssh/config."""
    architecture: Architecture | None = None
    """All boards of a pool must have the same. By default they are asked."""
    folder: str = ".cache"
    """Where `coldlap-laps` is made, from the user's home. It must allow programs to run, and no two
    boards may share it."""
    threads: PositiveInt = 1
    sampling: Sampling = Sampling(budget_s=60)
    iterations: PositiveInt = 10
    warmup: NonNegativeInt = 3
    cooldown: BoardCooldown = BoardCooldown()

    @field_validator("hosts", mode="before")
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("hosts")
    @classmethod
    def _plain_names(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        for host in hosts:
            if not re.fullmatch(r"[\w\[][\w.@:%/\[\]+-]*", host):
                raise ValueError(
                    f"{host!r} is not a name for ssh. Write it like pi4 or pi@10.0.0.7, "
                    "and put options into the SSH configuration"
                )
        return tuple(dict.fromkeys(hosts))

    @field_validator("folder")
    @classmethod
    def _plain_path(cls, folder: str) -> str:
        folder = re.sub("^~(/|$)", "./", folder)
        if not re.fullmatch(r"[\w./][\w./+-]*", folder, re.ASCII):
            raise ValueError("write a path of letters, digits and _ . + - /, such as /mnt/ssd")
        return folder

    @model_validator(mode="after")
    def _nothing_of_androids(self) -> Self:
        if self.clocks.mode == "fixed" or self.clocks.stop_thermal_daemons:
            raise ValueError(
                "fixed clocks and stop_thermal_daemons are Android's; use locked or free clocks"
            )
        return self

    def names(self, device: str, address: str) -> bool:
        return address in self.hosts

    @property
    def home(self) -> str:
        return f"{self.folder.rstrip('/')}/coldlap-laps"

    @property
    def host_silence_s(self) -> float:
        return 3 * self.call_timeout_s
