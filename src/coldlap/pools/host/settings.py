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
    lap_s: NonNegativeFloat = 0.15
    """The least time that a lap warms up, and that it is timed."""
    cores: tuple[NonNegativeInt, ...] | None = None
    """Where laps may run; they take the last ones. Left out, wherever coldlap may."""
    max_other_cores: PositiveFloat | None = None
    """Mark a lap during which other processes kept more cores than this busy."""
    forks: bool = sys.platform == "linux"
    """Whether laps are forked, which is unsafe on macOS, or each import the runtime anew."""

    @property
    def abilities(self) -> PoolAbilities:
        return PoolAbilities(turns=True, this_machine=True)

    @property
    def runners(self) -> tuple[str, ...]:
        return ("python", "native")
