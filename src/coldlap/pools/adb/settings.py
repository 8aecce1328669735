"""What the file of an `adb` pool may set."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field, field_validator

from coldlap.core.base import Spec
from coldlap.pools.shell.settings import AndroidPool, AttachedPool


class Address(Spec):
    """What is left out is taken from the environment, as adb itself would."""

    host: str | None = None
    """The adb server's host. coldlap never starts a server or runs `adb connect`."""
    port: int | None = Field(None, ge=1, le=65535)
    """The adb server's port."""


class Selector(Spec):
    """A phone has to match all that is given."""

    serials: tuple[str, ...] | None = Field(None, min_length=1)
    """The phone's own serial number, or its name in `adb devices`."""
    properties: dict[str, str] = Field(default_factory=dict)
    """Values that `getprop` must print, as in `{ro.product.model: Pixel 8}`."""

    @field_validator("properties", mode="before")
    @classmethod
    def _as_getprop_prints(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        return {k: str(v).lower() if isinstance(v, bool) else v for k, v in value.items()}


class Settings(AndroidPool, AttachedPool):
    driver: ClassVar[str] = "coldlap.pools.adb.driver:PoolDriver"
    about_programs: ClassVar[str] = "Use a phone with Android 8 or later"

    server: Address = Address()
    select: Selector = Selector()

    def names(self, device: str, address: str) -> bool:
        serials = {each.strip() for each in self.select.serials or ()}
        return not serials or device.strip() in serials or address.strip() in serials

    def describes(self, properties: Mapping[str, str]) -> bool:
        return self.select.properties.items() <= properties.items()
