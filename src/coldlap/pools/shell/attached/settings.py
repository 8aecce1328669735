"""What the file of an `adb` or an `ssh` pool may set, besides all that concerns the lap script."""

from pydantic import AliasChoices, Field, NonNegativeFloat, PositiveFloat

from coldlap.core.abilities import PoolAbilities
from coldlap.leases.readiness import HealthRules
from coldlap.pools.shell.settings import ShellPool


class AttachedPool(ShellPool):
    health: HealthRules = HealthRules()
    """When a device that keeps failing is taken out of use."""
    call_timeout_s: PositiveFloat = 20
    """How long a device may stay silent, outside a lap."""
    absent_timeout_s: NonNegativeFloat = 20
    """How long a job waits while the pool has no usable device at all."""
    keep_free_mb: NonNegativeFloat = 500
    """The storage that coldlap leaves free on a device."""
    copy_ahead: bool = Field(True, validation_alias=AliasChoices("copy_ahead", "stock_all"))
    """After a run, copy its files to each idle device that has room for them."""

    @property
    def abilities(self) -> PoolAbilities:
        return PoolAbilities(turns=True)
