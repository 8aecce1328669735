"""Leases for a person who wants a device for a while."""

from coldlap.core.errors import InputError, unknown
from coldlap.core.lease import Lease
from coldlap.store import leases
from coldlap.store.database import Database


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
