"""Whether a device may be leased now, why not, and for how long. Pure."""

from typing import Literal, NamedTuple

from coldlap.core.lap import Conditions


class Gauge(NamedTuple):
    sensor: Literal["skin", "battery"]
    celsius: float


def gauge_of(conditions: Conditions) -> Gauge | None:
    """The temperature that a pool's limits apply to."""
    if conditions.skin_c is not None:
        return Gauge("skin", conditions.skin_c)
    return None if conditions.battery_c is None else Gauge("battery", conditions.battery_c)
