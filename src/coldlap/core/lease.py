"""A lease: the sole right to use a device for a time."""

from contextvars import ContextVar

from coldlap.core.base import Record

automatic_retry = ContextVar("automatic_retry", default=False)
"""True inside a run that coldlap took up again by itself, which must not pay a second time."""

current_run = ContextVar[str | None]("current_run", default=None)
"""The run to cancel in order to stop this work. The queue and the leases link to it."""


class Claim(Record):
    """Who wants a device."""

    holder: str
    """Shown to whoever waits behind it, such as a job's title."""
    job: str | None = None
    run: str | None = None
    scheduled: bool = False
    avoid: frozenset[str] = frozenset()
    """Devices on which this job has already met a fault of the lab."""
    only: str | None = None
    """The one device that `doctor` wants to try, even if it is set aside."""

    @property
    def run_to_show(self) -> str | None:
        return current_run.get() or self.run

    def avoiding(self, device: str | None) -> "Claim":
        return self.but(avoid=self.avoid | {device}) if device else self


class Lease(Record):
    token: int
    """Grows with each lease. The store refuses a write under a token that has ended."""
    device: str
    holder: str
    started_at: float
    expires_at: float
    job: str | None = None
    run: str | None = None
    by_hand: bool = False
    ended_at: float | None = None


class Waiter(Record):
    """A claim in the queue."""

    id: int
    holder: str
    run: str | None
    scheduled: bool
    arrived_at: float
    devices: tuple[str, ...]
    """Those that would do, best first."""
    reason: str | None = None
    ready_in_s: float | None = None
