"""Offers a waiting claim the devices that could serve it, best first."""

import logging
import math
import time
from collections.abc import Collection, Sequence

from coldlap.core.errors import WaitExpiredError
from coldlap.core.unit import UnitStatus
from coldlap.leases.queue import Candidate
from coldlap.leases.readiness import EVERY_SENSOR, gauge_of
from coldlap.pools.shell.attached.checkup import TRIED
from coldlap.pools.shell.attached.scan import Scanner
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.attached.transport import TransportError

log = logging.getLogger(__name__)


class Search:
    """The scan of one claim. It gives up early when waiting could not help."""

    def __init__(self, pool: AttachedPool, scanner: Scanner, only: str | None) -> None:
        self._pool, self._scanner, self._only = pool, scanner, only
        self._hopeful_at, self._said = time.monotonic(), ""
        self.seen: dict[str, UnitStatus] = {}

    def __call__(self, about: Collection[str] | None = None) -> list[Candidate]:
        none_listed = self._scanner.transport.none_listed
        try:
            found = self._scanner.for_claim(about)
            self.seen = {each.id: each for each in found if self._only in (None, each.id)}
            reason = " ".join(f"{each.id}: {each.reason}." for each in self.seen.values())
        except TransportError as error:
            self.seen, reason = {}, str(error)
        if usable := usable_of(list(self.seen.values())):
            self._hopeful_at, self._said = time.monotonic(), ""
        elif time.monotonic() - self._hopeful_at >= self._pool.absent_timeout_s:
            raise WaitExpiredError(f"No {self._pool.noun} can be used. {reason or none_listed}")
        elif self._said != (reason := reason or none_listed):
            log.info("%s", reason)
            self._said = reason
        ready = TRIED if self._only else ("ready",)
        return [
            Candidate(each.id, each.state in ready, each.reason, each.ready_in_s)
            for each in sorted(usable, key=_preference)
        ]


def usable_of(seen: Sequence[UnitStatus]) -> list[UnitStatus]:
    return [each for each in seen if each.state != "unavailable"]


def _preference(status: UnitStatus) -> tuple[bool, float, float]:
    """The coolest of those that are ready, and then the one that will be ready first."""
    gauge, ready_in_s = gauge_of(status.conditions, EVERY_SENSOR), status.ready_in_s
    soon = math.inf if ready_in_s is None else ready_in_s
    return status.state == "set_aside", soon, gauge.celsius if gauge else math.inf
