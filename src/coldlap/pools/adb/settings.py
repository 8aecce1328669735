"""What the file of an `adb` pool may set."""

from typing import ClassVar

from pydantic import AliasChoices, Field, NonNegativeFloat, PositiveFloat, field_validator

from coldlap.core.base import Spec
from coldlap.leases.health import HealthRules
from coldlap.pools.shell.settings import AndroidPool


class Address(Spec):
    """What is left out is taken from the environment, as adb itself would."""

    host: str | None = None
    port: int | None = Field(None, ge=1, le=65535)


class Selector(Spec):
    """A phone has to match all that is given."""

    serials: tuple[str, ...] | None = Field(None, min_length=1)
    """The phone's own serial number, or its name in `adb devices`."""
    properties: dict[str, str] = Field(default_factory=dict)
    """As `getprop` prints them."""

    @field_validator("properties", mode="before")
    @classmethod
    def _as_getprop_prints(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        return {k: str(v).lower() if isinstance(v, bool) else v for k, v in value.items()}

    def names(self, *serials: str) -> bool:
        return self.serials is None or any(serial in self.serials for serial in serials)

    def describes(self, properties: dict[str, str]) -> bool:
        return self.properties.items() <= properties.items()


class Settings(AndroidPool):
    driver: ClassVar[str] = "coldlap.pools.adb.driver:PoolDriver"

    server: Address = Address()
    select: Selector = Selector()
    health: HealthRules = HealthRules()
    call_timeout_s: PositiveFloat = 20
    """How long a phone may stay silent, outside a lap."""
    absent_timeout_s: NonNegativeFloat = 20
    """How long a job waits while the pool has no usable phone at all."""
    keep_free_mb: NonNegativeFloat = 500
    copy_ahead: bool = Field(True, validation_alias=AliasChoices("copy_ahead", "stock_all"))
    """After a run, copy its files to each idle phone that has room for them."""
