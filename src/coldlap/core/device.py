"""What is known about one physical unit: how it cools, how it has fared, and how it is now."""

from typing import Literal, NamedTuple

from coldlap.core.base import Record
from coldlap.core.lap import Conditions


class Reading(NamedTuple):
    """The temperature that a pool's limits apply to, at a Unix time."""

    at: float
    celsius: float
    worked_s: float = 0
    """How long the unit has worked since the reading before."""


class Curve(Record):
    """A unit at rest approaches `floor_c`, closing 63 % of the gap in each `tau_s`."""

    tau_s: float
    floor_c: float
    overshoot_c: float = 0
    """The heat that has yet to reach the sensor when a long lap ends."""
    noise_c: float = 0


class Health(Record):
    failures: int = 0
    """Faults of the lab in a row."""
    last_failure: str | None = None
    set_aside_until: float | None = None


class DeviceHistory(Record):
    id: str
    curve: Curve | None = None
    idle_c: float | None = None
    health: Health = Health()


class Sighting(Record):
    """A unit as one pool last saw it. Whether it is leased is for the leases to say."""

    id: str
    pool: str
    at: float
    address: str
    """Its name for adb or SSH."""
    boot: str | None = None
    """Of a board: its kernel's boot id, which shows that two names are one board."""
    architecture: str | None = None
    product: str | None = None
    simulated: bool = False
    state: Literal["ready", "cooling", "set_aside", "unavailable"]
    reason: str | None = None
    ready_in_s: float | None = None
    """Counted from `at`."""
    limit_c: float | None = None
    conditions: Conditions = Conditions()
