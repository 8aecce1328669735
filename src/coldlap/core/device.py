"""What is known about one device: how it is now, how it cools, and how it has fared."""

import time
from typing import Literal, NamedTuple, Self

from pydantic import Field

from coldlap.core.base import Record
from coldlap.core.lap import Conditions
from coldlap.core.lease import Lease


class DeviceState(Record):
    """How a device is now. It is one row of `coldlap devices`."""

    id: str
    pool: str
    product: str | None = None
    state: Literal["ready", "cooling", "leased", "set_aside", "unavailable"]
    reason: str | None = None
    holder: str | None = None
    conditions: Conditions = Conditions()
    ready_in_s: float | None = None
    simulated: bool = False
    leasable: bool = True
    """False for a row that stands for any of a cloud's public devices."""

    def under(self, lease: Lease | None) -> Self:
        """Returns this state as it is shown while `lease` holds the device."""
        if lease is None:
            return self
        # A job's lease is renewed for as long as it needs, so its expiry tells nothing.
        ends_in_s = lease.expires_at - time.time() if lease.by_hand else None
        return self.but(state="leased", holder=lease.holder, ready_in_s=ends_in_s)


class Sighting(DeviceState):
    """A device's state as one pool last saw and stored it. The leases say whether it is held."""

    at: float
    """The Unix time from which `ready_in_s` counts."""
    address: str
    """Its name for adb or SSH."""
    boot: str | None = None
    """A board's boot id, which shows that two names are one board."""
    architecture: str | None = None
    limit_c: float | None = None
    holder: str | None = Field(None, exclude=True)
    leasable: bool = Field(True, exclude=True)


class Reading(NamedTuple):
    """The temperature that a pool's limits apply to, at a Unix time."""

    at: float
    celsius: float
    worked_s: float = 0
    """How long the device has worked since the reading before."""


class Curve(Record):
    """A device at rest approaches `floor_c`, closing 63 % of the gap in each `tau_s`."""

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


class UsualSpeed(Record):
    """The times of one fixed workload on one device, under one setting of its clocks."""

    system: str
    """A hash of the device's OS and firmware when a lap last ran at this speed."""
    usual_ms: tuple[float, ...] = ()
    """Those of the latest laps that counted."""
    slow_ms: tuple[float, ...] = ()
    """Those of the latest laps since then, which were slow for no known reason."""
    slow_since: float | None = None


class DeviceHistory(Record):
    """What has been learnt from a device's readings and failures."""

    id: str
    curve: Curve | None = None
    idle_c: float | None = None
    health: Health = Health()
    speeds: dict[str, UsualSpeed] = {}
