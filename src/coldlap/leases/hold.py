"""Waits in the queue until a ready device falls to a claim, and then holds that device."""

import logging
import re
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from coldlap.core.errors import InputError, LeaseLostError, StoreError, WaitExpiredError, unknown
from coldlap.core.lease import Claim, Lease
from coldlap.core.words import span
from coldlap.leases.queue import HEAD_START_S, Candidate, device_for, in_order
from coldlap.store import leases
from coldlap.store import leases as waiters
from coldlap.store.database import Database, now
from coldlap.store.home import Home
from coldlap.system.clock import pause

log = logging.getLogger(__name__)

FindCandidates = Callable[[], Sequence[Candidate]]
"""Looks at the pool, and gives the devices that could serve, best first."""
Recheck = Callable[[Collection[str]], Sequence[Candidate]]
"""Asks only these devices, and gives the others as they were last seen."""

_WAITER_TTL_S, _REFRESH_S = 120, 40
_LONGEST_POLL_S = 30
_REMIND_S = 60


def wait_for(
    db: Database,
    claim: Claim,
    find_candidates: FindCandidates,
    timeout_s: float,
    duration_s: float,
    *,
    by_hand: bool = False,
    recheck: Recheck | None = None,
) -> Lease:
    """A lease for `duration_s` on the best ready device, once all before it are served."""
    deadline = time.monotonic() + timeout_s
    with db.write() as connection:
        waiter = waiters.join(
            connection, claim, 0 if claim.scheduled else HEAD_START_S, _WAITER_TTL_S
        )
    place = _Place(db, waiter, claim, find_candidates, recheck)
    try:
        while True:
            pause()
            place.look()
            if place.has_news():
                with db.write() as connection:
                    if device := place.turn(connection):
                        waiters.leave(connection, waiter)
                        return leases.grant(connection, device, claim, duration_s, by_hand=by_hand)
            # A device that has just been freed gets its second look, however short the wait.
            if place.poll_s and time.monotonic() >= deadline:
                limit = "--wait" if by_hand else "wait_timeout_s in the pool's file"
                raise WaitExpiredError(
                    f"No device was ready within {span(timeout_s)}: {place.reason}. "
                    f"See `coldlap devices`, or raise {limit}."
                )
            place.report()
            pause(min(place.poll_s, deadline - time.monotonic()))
    except BaseException:
        with db.write() as connection:
            waiters.leave(connection, waiter)
        raise


@dataclass
class _Place:
    """One claim's place in the queue, and what it last saw from there."""

    db: Database
    waiter: int
    claim: Claim
    find_candidates: FindCandidates
    recheck: Recheck | None
    candidates: dict[str, Candidate] = field(default_factory=dict)
    looked_at: float = 0
    looked_now: bool = False
    stale: bool = True
    about: tuple[str, ...] | None = None
    """The devices that a look has to ask. None is all."""
    reason: str = ""
    ready_in_s: float | None = None
    poll_s: float = 0
    said: tuple[str, float] = ("", 0)
    written: tuple[list[str], str] | None = None
    written_at: float = 0

    def look(self) -> None:
        """Looking disturbs phones, so only a claim whose turn is near repeats it often."""
        self.looked_now = self.stale
        if self.stale:
            with self.db.read() as connection:
                self.looked_at = now(connection)
            if self.recheck and self.about is not None:
                seen = self.recheck(self.about)
            else:
                seen, self.about = self.find_candidates(), None
            self.candidates = {each.device: each for each in in_order(seen, self.claim.avoid)}
            self._keep_pick_first()

    def has_news(self) -> bool:
        """Writes take turns, so a long queue that wrote at every poll would hold up the holders."""
        if self.written is None or time.monotonic() - self.written_at > _REFRESH_S:
            return True
        with self.db.read() as connection:
            device = self._my_device(connection, leases.holders(connection, tidy=False))
        return device is not None or self.written != (list(self.candidates), self._gist)

    def turn(self, connection: Connection) -> str | None:
        """The device to take now, if any."""
        if (device := self._my_device(connection, leases.holders(connection))) is not None:
            mine = self.candidates[device]
            unused_since = (leases.last_end(connection, device) or 0) <= self.looked_at
            whole = self.about is None
            fresh = self.looked_now and unused_since and (whole or self.about == (device,))
            if fresh and mine.ready:
                return device
            self.stale, self.ready_in_s = True, mine.ready_in_s
            self.reason = f"{device}: {mine.reason or 'it has just been freed'}"
            self.poll_s = min(max((mine.ready_in_s or 4) / 4, 0.1), 10) if fresh and whole else 0
            self.about = None if fresh else (device,)
            self._keep_pick_first()
        self.written, self.written_at = (list(self.candidates), self._gist), time.monotonic()
        waiters.refresh(
            connection,
            self.waiter,
            _WAITER_TTL_S,
            devices=list(self.candidates),
            reason=self.reason,
            ready_in_s=self.ready_in_s,
        )
        return None

    def _keep_pick_first(self) -> None:
        """Or each device that is freed would shift every waiter's pick before it could be asked."""
        pick = self.about or ()
        ordered = sorted(self.candidates.values(), key=lambda each: each.device not in pick)
        self.candidates = {each.device: each for each in ordered}

    def _my_device(self, connection: Connection, held: dict[str, str]) -> str | None:
        device = device_for(
            list(self.candidates), held, waiters.candidates_ahead(connection, self.waiter)
        )
        if device is None:
            self._stay_behind(connection, held)
        return device

    def _stay_behind(self, connection: Connection, held: dict[str, str]) -> None:
        ahead = waiters.count_ahead(connection, self.waiter)
        busy = [
            f"{device} is held by {held[device]}" for device in self.candidates if device in held
        ]
        reasons = busy[:3] + ([f"{ahead} ahead in the queue"] if ahead else [])
        self.reason, self.ready_in_s = "; ".join(reasons) or "the pool has no usable device", None
        # Those far back ask less often, which keeps the store's load nearly flat as a queue grows.
        self.poll_s = min(0.2 + 0.1 * ahead, _LONGEST_POLL_S) if self.candidates else 2
        self.stale = not self.candidates or now(connection) - self.looked_at > 15 + 5 * ahead
        self.about = () if self.candidates else None

    @property
    def _gist(self) -> str:
        return re.sub(r"[\d.]+", "", self.reason)

    def report(self) -> None:
        gist, at = self._gist, time.monotonic()
        if self.poll_s and (gist != self.said[0] or at - self.said[1] > _REMIND_S):
            estimate = f", ready in about {span(self.ready_in_s)}" if self.ready_in_s else ""
            log.info("%s waits: %s%s", self.claim.holder, self.reason, estimate)
            self.said = (gist, at)


TTL_S = 90
"""How long a lease outlives a holder on another machine. On this one, death is seen at once."""


@contextmanager
def hold(
    home: Home,
    claim: Claim,
    find_candidates: FindCandidates,
    timeout_s: float,
    *,
    ttl_s: float = TTL_S,
    recheck: Recheck | None = None,
) -> Iterator[Lease]:
    """Queues for a device, keeps its lease alive, and ends it."""
    lease = wait_for(home.db, claim, find_candidates, timeout_s, ttl_s, recheck=recheck)
    done = threading.Event()
    try:
        threading.Thread(target=_beat, args=(home.db, lease, ttl_s, done), daemon=True).start()
        yield lease
    finally:
        done.set()
        try:
            home.db.patiently(lambda: leases.release(home.db, lease))
        except StoreError as error:
            log.warning("%s The lease on %s will expire by itself.", error, lease.device)


def _beat(db: Database, lease: Lease, ttl_s: float, done: threading.Event) -> None:
    # The holder learns of a lost lease from its next write, which the store refuses.
    with suppress(LeaseLostError):
        while not done.wait(ttl_s / 9):
            with suppress(StoreError):
                leases.renew(db, lease, ttl_s)


def release(db: Database, device: str, *, force: bool = False) -> Lease:
    """Ends a device's lease. That of a running job ends only by force."""
    held = leases.active(db)
    if not held:
        raise InputError(f"{device} is not leased, nor is any other device.")
    if device not in held:
        raise unknown("leased device", device, held)
    lease = held[device]
    if not (lease.by_hand or force):
        raise InputError(
            f"{device} is held by a running job, {lease.holder}. "
            "Add --force to take it away; the job's later laps are then refused."
        )
    leases.release(db, lease)
    return lease
