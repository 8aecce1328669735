"""Waits in the queue until a ready device falls to a claim, and then holds that device."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from coldlap.core.errors import InputError, LeaseLostError, StoreError, WaitExpiredError, unknown
from coldlap.core.lease import Claim, Lease
from coldlap.core.words import span
from coldlap.leases.queue import HEAD_START_S, Candidate, device_for, in_order
from coldlap.store import leases
from coldlap.store.database import Database, now
from coldlap.store.home import Home
from coldlap.system.clock import pause

log = logging.getLogger(__name__)

FindCandidates = Callable[[], Sequence[Candidate]]
"""Looks at the pool, and gives the devices that could serve, best first."""
Recheck = Callable[[Collection[str]], Sequence[Candidate]]
"""Asks only these devices, and gives the others as they were last seen."""

TTL_S = 90
"""How long a lease outlives a holder on another machine. On this one, death is seen at once."""
_WAITER_TTL_S, _REFRESH_S = 120, 40
_LONGEST_POLL_S = 30
_REMIND_S = 60
_NEAR_FRONT = 10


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
    """Leases the best ready device for `duration_s`, once the claims ahead have been served."""
    deadline = time.monotonic() + timeout_s
    wait, look = _Wait(), _Look({}, 0, None)
    stored, logged = _Reminder(_REFRESH_S), _Reminder(_REMIND_S)
    with db.write() as connection:
        head_start_s = 0 if claim.scheduled else HEAD_START_S
        waiter = leases.join(connection, claim, head_start_s, _WAITER_TTL_S)
    try:
        while True:
            pause()
            look = look._replace(is_new=False)
            if wait.look_again:
                look = _look(db, claim, find_candidates, recheck, wait.ask)
            # Writes take turns, so a long queue that wrote at every poll would hold up the holders.
            with db.read() as connection:
                turn = _turn(connection, waiter, look, leases.holders(connection, tidy=False))
            if isinstance(turn, str) or turn.pick or stored.is_due([*look.candidates], turn.cause):
                with db.write() as connection:
                    turn = _turn(connection, waiter, look, leases.holders(connection))
                    if isinstance(turn, str):
                        leases.leave(connection, waiter)
                        return leases.grant(connection, turn, claim, duration_s, by_hand=by_hand)
                    _store(connection, waiter, look, turn)
                    stored.note([*look.candidates], turn.cause)
            wait = turn
            # A device that has just been freed gets its second look, however short the wait.
            if wait.poll_s and time.monotonic() >= deadline:
                limit = "--wait" if by_hand else "wait_timeout_s in the pool's file"
                raise WaitExpiredError(
                    f"No device was ready within {span(timeout_s)}: {wait.reason}. "
                    f"See `coldlap devices`, or raise {limit}."
                )
            if wait.poll_s and logged.is_due(wait.cause):
                ready_in_s = wait.pick.ready_in_s if wait.pick else None
                log.info("%s waits: %s", claim.holder, with_estimate(wait.reason, ready_in_s))
                logged.note(wait.cause)
            pause(min(wait.poll_s, deadline - time.monotonic()))
    except BaseException:
        with db.write() as connection:
            leases.leave(connection, waiter)
        raise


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


def with_estimate(reason: str, ready_in_s: float | None) -> str:
    return f"{reason}, ready in about {span(ready_in_s)}" if ready_in_s else reason


def _beat(db: Database, lease: Lease, ttl_s: float, done: threading.Event) -> None:
    # The holder learns of a lost lease from its next write, which the store refuses.
    with suppress(LeaseLostError):
        while not done.wait(ttl_s / 9):
            with suppress(StoreError):
                leases.renew(db, lease, ttl_s)


class _Look(NamedTuple):
    """What a claim saw when it last looked at its pool."""

    candidates: dict[str, Candidate]
    at: float
    asked: tuple[str, ...] | None
    """The devices that were asked. None is all."""
    is_new: bool = True


class _Wait(NamedTuple):
    """Why a claim has no device yet, and what it does next."""

    reason: str = ""
    cause: tuple[object, ...] = ()
    """The reason without its figures. A new cause is stored and logged at once."""
    pick: Candidate | None = None
    """The free device that falls to the claim, but is not known to be ready."""
    poll_s: float = 0
    look_again: bool = True
    ask: tuple[str, ...] | None = None
    """The devices that the next look has to ask. None is all."""


@dataclass
class _Reminder:
    """Tells when something should be said again: when it has changed, or after `every_s`."""

    every_s: float
    news: object = None
    at: float = 0

    def is_due(self, *news: object) -> bool:
        return news != self.news or time.monotonic() - self.at > self.every_s

    def note(self, *news: object) -> None:
        self.news, self.at = news, time.monotonic()


def _look(
    db: Database,
    claim: Claim,
    find_candidates: FindCandidates,
    recheck: Recheck | None,
    ask: tuple[str, ...] | None,
) -> _Look:
    with db.read() as connection:
        at = now(connection)
    if recheck and ask is not None:
        seen = recheck(ask)
    else:
        seen, ask = find_candidates(), None
    candidates = {each.device: each for each in in_order(seen, claim.avoid)}
    return _Look({name: candidates[name] for name in _pick_first(candidates, ask)}, at, ask)


def _turn(connection: Connection, waiter: int, look: _Look, held: dict[str, str]) -> str | _Wait:
    """Returns the device to take now, or else why and how to wait."""
    device = device_for([*look.candidates], held, leases.candidates_ahead(connection, waiter))
    if device is None:
        return _behind_others(connection, waiter, look, held)
    pick = look.candidates[device]
    is_unused = (leases.last_end(connection, device) or 0) <= look.at
    is_known = look.is_new and is_unused and look.asked in (None, (device,))
    if is_known and pick.ready:
        return device
    wait = _Wait(f"{device}: {pick.reason or 'it has just been freed'}", (device,), pick)
    if not is_known:
        return wait._replace(ask=(device,))
    if look.asked:  # Another device may be ready, so all are asked before this one is awaited.
        return wait
    return wait._replace(poll_s=min(max((pick.ready_in_s or 4) / 4, 0.1), 10))


def _behind_others(connection: Connection, waiter: int, look: _Look, held: dict[str, str]) -> _Wait:
    ahead = leases.count_ahead(connection, waiter)
    busy = [f"{name} is held by {held[name]}" for name in look.candidates if name in held][:3]
    queued = [f"{ahead} ahead in the queue"] if ahead else []
    reason = "; ".join(busy + queued) or "the pool has no usable device"
    # Far back, a change of holder is no news: each would make the whole queue write.
    wait = _Wait(reason, cause=(*busy, bool(ahead)) if ahead < _NEAR_FRONT else (), poll_s=2)
    if not look.candidates:
        return wait
    # Those far back ask less often, which spares the phones and keeps the store's load nearly flat.
    return wait._replace(
        poll_s=min(0.2 + 0.1 * ahead, _LONGEST_POLL_S),
        look_again=now(connection) - look.at > 15 + 5 * ahead,
        ask=(),
    )


def _store(connection: Connection, waiter: int, look: _Look, wait: _Wait) -> None:
    leases.refresh(
        connection,
        waiter,
        _WAITER_TTL_S,
        devices=_pick_first(look.candidates, wait.ask),
        reason=wait.reason,
        ready_in_s=wait.pick.ready_in_s if wait.pick else None,
    )


def _pick_first(devices: Collection[str], pick: Collection[str] | None) -> list[str]:
    """Keeps a waiter's pick first, so that it does not shift whenever another device is freed."""
    return sorted(devices, key=lambda device: device not in (pick or ()))
