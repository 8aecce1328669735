"""Leases, as rows. Who gets one is decided in `coldlap.leases`."""

from collections.abc import Iterable
from functools import cache

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from coldlap.core.errors import LeaseLostError
from coldlap.core.lease import Claim, Lease
from coldlap.store.database import Database, now
from coldlap.store.schema import leases
from coldlap.system.identity import has_died, this_process

_OPEN = leases.c.ended_at.is_(None)
_HOLDERS = select(*leases.c["token", "device", "holder", "process", "expires_at"]).where(_OPEN)


def active(db: Database) -> dict[str, Lease]:
    """The live lease of each device that has one."""
    with db.read() as connection:
        rows = connection.execute(
            select(leases).where(_OPEN, leases.c.expires_at > now(connection))
        )
        is_dead = cache(has_died)
        return {row.device: Lease(**row._mapping) for row in rows if not is_dead(row.process)}


def rested_s(db: Database, devices: Iterable[str]) -> dict[str, float]:
    """How long ago each device's last lease ended. One that never had a lease is left out."""
    with db.read() as connection:
        ends = {device: last_end(connection, device) for device in devices}
        at = now(connection)
    return {device: at - end for device, end in ends.items() if end is not None}


def freed_within(db: Database, span_s: float) -> dict[str, float]:
    """As `rested_s`, for every device whose last lease ended no longer ago than this."""
    with db.read() as connection:
        at, c = now(connection), leases.c
        query = select(c.device, c.ended_at).where(c.ended_at > at - span_s).order_by(c.ended_at)
        return {device: at - end for device, end in connection.execute(query)}


def last_end(connection: Connection, device: str) -> float | None:
    query = select(func.max(leases.c.ended_at)).where(leases.c.device == device)
    end: float | None = connection.scalar(query)
    return end


def holders(connection: Connection, *, tidy: bool = True) -> dict[str, str]:
    """Who holds each device. With `tidy` it ends the leases that expired or whose holder died."""
    at = now(connection)
    held, over, is_dead = {}, [], cache(has_died)
    for token, device, holder, process, expires_at in connection.execute(_HOLDERS).all():
        if expires_at <= at or is_dead(process):
            over.append(token)
        else:
            held[device] = holder
    if over and tidy:
        _end(connection, leases.c.token.in_(over))
    return held


def grant(
    connection: Connection, device: str, claim: Claim, duration_s: float, *, by_hand: bool = False
) -> Lease:
    at = now(connection)
    new = insert(leases).values(
        device=device,
        by_hand=by_hand,
        # A lease taken by hand outlives the command that took it.
        process=None if by_hand else this_process(),
        started_at=at,
        expires_at=at + duration_s,
        **claim.model_dump(include={"holder", "job"}),
        run=claim.run_to_show,
    )
    return Lease(**connection.execute(new.returning(leases)).mappings().one())


def require_live(connection: Connection, lease: Lease) -> None:
    live = select(leases.c.token).where(
        leases.c.token == lease.token, _OPEN, leases.c.expires_at > now(connection)
    )
    if not connection.scalar(live):
        raise LeaseLostError(
            f"The lease on {lease.device} expired or was released while it was in use, "
            "so what was measured since is refused. Run the job again."
        )


def renew(db: Database, lease: Lease, duration_s: float) -> None:
    with db.write() as connection:
        require_live(connection, lease)
        this = update(leases).where(leases.c.token == lease.token)
        connection.execute(this.values(expires_at=now(connection) + duration_s))


def release(db: Database, lease: Lease) -> None:
    with db.write() as connection:
        _end(connection, leases.c.token == lease.token)


def _end(connection: Connection, which: ColumnElement[bool]) -> None:
    connection.execute(update(leases).where(_OPEN, which).values(ended_at=now(connection)))
