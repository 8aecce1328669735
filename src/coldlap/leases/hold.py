"""Holds a device for as long as a block of code runs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coldlap.core.errors import LeaseLostError, StoreError
from coldlap.core.lease import Claim, Lease
from coldlap.leases.wait import FindCandidates, Recheck, wait_for
from coldlap.store import leases
from coldlap.store.database import Database
from coldlap.store.home import Home

log = logging.getLogger(__name__)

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
