"""The settings of a host pool."""

import sys
from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from coldlap.core.abilities import PoolAbilities
from coldlap.core.base import Name
from coldlap.core.pool import Pool, Sampling
from coldlap.core.runtime import INSTALLED


class Settings(Pool):
    driver: ClassVar[str] = "coldlap.pools.host.driver:PoolDriver"

    platform: Literal["host"] = "host"
    runtime: Name = INSTALLED
    threads: PositiveInt = 1
    sampling: Sampling = Sampling(budget_s=3)
    warmup_s: NonNegativeFloat = 0.05
    """The least time for which a lap warms up."""
    lap_s: NonNegativeFloat = 0.15
    """The least time for which a lap is timed. It takes at least three iterations."""
    cores: tuple[NonNegativeInt, ...] | None = None
    """The cores that laps may use, from the last. By default, laps take the fastest cores."""
    max_other_cores: PositiveFloat | None = None
    """Mark a lap during which other processes kept more cores than this busy."""
    forks: bool = sys.platform == "linux"
    """Whether laps fork from a process that has imported the runtime. It is off except on Linux."""

    @property
    def abilities(self) -> PoolAbilities:
        return PoolAbilities(turns=True, this_machine=True)

    @property
    def runners(self) -> tuple[str, ...]:
        return ("python", "native")
