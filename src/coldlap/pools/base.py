"""What a kind of pool must provide."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

from coldlap.core.base import Record
from coldlap.core.device import DeviceHistory
from coldlap.core.device import DeviceState as DeviceState  # Plugins import it from here.
from coldlap.core.finding import Finding
from coldlap.core.job import Job, Workload
from coldlap.core.lap import Conditions, Lap
from coldlap.core.lease import Claim, Lease
from coldlap.core.pool import Architecture, Device, Pool
from coldlap.core.runtime import RuntimeSpec
from coldlap.leases.readiness import Cooldown, obstacle_to_lease
from coldlap.store import leases
from coldlap.store.database import Database
from coldlap.store.home import Home

P = TypeVar("P", bound=Pool)


class Driver(ABC, Generic[P]):
    """Reserves the devices of one pool."""

    attempts = 3
    """How often a job is tried when the lab is at fault."""

    def __init__(self, pool: P, home: Home) -> None:
        self.pool = pool
        self.home = home

    @abstractmethod
    def reserve(self, claim: Claim) -> AbstractContextManager["Reserved"]:
        """Waits for a ready device, holds it, and leaves it as it was found."""

    @abstractmethod
    def devices(self) -> list[DeviceState]:
        """Every device of the pool as it is now."""

    @abstractmethod
    def checkup(self) -> Iterator[Finding]:
        """What `doctor --pool` says."""

    def trial(self, try_lap: "TryLap") -> Iterator[Finding]:
        """What `doctor --pool` learns by running a small program on each ready device."""
        return iter(())

    def raw_output(self) -> str:
        """What the device wrote under this driver's latest lease, for the doctor's archive."""
        return ""

    def private_words(self) -> list[str]:
        """Serials, names and addresses, which the doctor's archive must not hold."""
        return []

    def start_early(self, runtime: RuntimeSpec) -> None:
        """Before a run, starts what its laps will need and is slow to start. It does not wait."""
        return

    def copy_ahead(self, workloads: Sequence[Workload]) -> None:
        """After a run, copies its files to the pool's other devices. A failure does no harm."""
        return

    def tidy(self) -> None:
        """Called now and then by `up` and `worker`, to end what a dead process left going."""
        return

    def missing_setup(self) -> list[str]:
        """What must be set up before the pool can run anything, each with the next step."""
        return []

    def architecture(self) -> Architecture:
        """That of the pool's devices, for which a runtime from a wheel is compiled."""
        return "aarch64"

    def capacity(self) -> int:
        """How many jobs can be measured at once."""
        return 1

    def forecast(self, jobs: Sequence[Job]) -> list[str]:
        """What `--dry-run` should say about running these jobs here, such as their cost."""
        return []

    def daily_cost(self, jobs: Sequence[tuple[Job, float]]) -> Finding | None:
        """What schedules cost that run each of these jobs so many times a day."""
        return None

    def inventory(self) -> list["Offer"]:
        """What the account behind the pool has, whether or not the pool selects it."""
        return []

    def device_minutes(self, job: str) -> float | None:
        """What a cloud has counted for the job with this id."""
        return None


class Reserved(Protocol):
    """A device that is held and ready."""

    @property
    def device(self) -> Device:
        """Read again after the laps, since a cloud may name the device only then."""

    @property
    def lease(self) -> Lease | None:
        """None where the service itself keeps others off the device."""

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        """Runs a lap for each entry, in order, and yields each with its `slot` as it ends.

        Raises `ProgramError` if the program fails, and `DeviceError` if the lab does.
        """


@runtime_checkable
class TakesTurns(Reserved, Protocol):
    """A device of a pool that has the ability `turns`."""

    def turns(self, sides: Sequence[Workload]) -> Sequence[Lap] | None:
        """One fresh lap of each, all alive at once and running in turn, in the order given.

        None if these cannot take turns: a runner lacks the ability, or they do not fit in memory
        together. A `ProgramError` names the one that failed as its `slot`.
        """


class Offer(Record):
    """Something in a cloud account that a pool's file can name."""

    kind: Literal["project", "device pool", "private unit", "public model"]
    name: str
    id: str
    detail: str = ""


class Tried(NamedTuple):
    laps: Sequence[Lap] = ()
    """Empty, with no error, if they were to take turns and could not."""
    device: Device | None = None
    error: str | None = None
    raw: str = ""


class TryLap(Protocol):
    def __call__(
        self, device: str | None = None, pool: Pool | None = None, *, in_turns: bool = False
    ) -> Tried:
        """Measures a small program once, or twice in turns. `pool` has other settings to try."""


def resting_state(
    row: DeviceState, cooldown: Cooldown, db: Database, look: Callable[[], Conditions] = Conditions
) -> DeviceState:
    """Amends the row of a device whose cooling is not learnt, if it is leased, warm or resting."""
    if lease := leases.active(db).get(row.id):
        return row.but(reason=None).under(lease)
    if row.state != "ready":
        return row
    conditions, history = look(), DeviceHistory(id=row.id)
    with db.read() as connection:
        rested_s = leases.rested_s(connection, row.id)
    obstacle = obstacle_to_lease(conditions, cooldown, history, [], rested_s, time.time())
    return row.but(conditions=conditions, **(obstacle._asdict() if obstacle else {}))
