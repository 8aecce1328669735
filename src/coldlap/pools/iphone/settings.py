"""What the file of a pool of iPhones on a Mac may set."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from coldlap.core.abilities import PoolAbilities
from coldlap.core.base import Name
from coldlap.core.pool import Pool
from coldlap.leases.readiness import Cooldown


def _absolute(cooldown: Cooldown) -> Cooldown:
    if cooldown.above_idle_c is not None:
        raise ValueError("this kind of pool learns no idle level; use max_c, not above_idle_c")
    return cooldown


AbsoluteCooldown = Annotated[Cooldown, AfterValidator(_absolute)]


class Settings(Pool):
    driver: ClassVar[str] = "coldlap.pools.iphone.driver:PoolDriver"

    platform: Literal["ios"] = "ios"
    runtime: Name = "ios"
    model: str = Field(min_length=1)
    """As Apple markets it, such as "iPhone 15"."""
    udids: tuple[str, ...] | None = Field(None, min_length=1)
    """Only these phones of that model."""
    signing_identity: str = Field("Apple Development", min_length=1)
    """Signs the app again once a program has been put into it."""
    cooldown: AbsoluteCooldown = Cooldown()

    @property
    def abilities(self) -> PoolAbilities:
        return PoolAbilities(costly_batches=True)

    @property
    def runners(self) -> tuple[str, ...]:
        return ("xctest",)
