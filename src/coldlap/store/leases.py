"""Leases and the queue for them, as rows. Who gets one is decided in `coldlap.leases`."""

from collections.abc import Iterator
from functools import cache

from sqlalchemy import (
    ColumnElement,
    Connection,
    delete,
    func,
    insert,
    literal,
    select,
    tuple_,
    update,
)

from coldlap.core.errors import LeaseLostError
from coldlap.core.lease import Claim, Lease, Waiter
from coldlap.core.words import DAY_S
from coldlap.store.database import Database, now
from coldlap.store.schema import leases, waiters
from coldlap.system.machine import has_died, this_process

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


def rested_s(connection: Connection, device: str) -> float | None:
    """Returns how long ago the device's last lease ended, or None if it never had one."""
    end = last_end(connection, device)
    return None if end is None else now(connection) - end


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


_ORDER = (waiters.c.rank, waiters.c.id)


def waiting(db: Database) -> list[Waiter]:
    """The queue, in the order in which it is served."""
    with db.read() as connection:
        query = select(waiters).where(waiters.c.expires_at > now(connection)).order_by(*_ORDER)
        rows = connection.execute(query).mappings()
        is_dead = cache(has_died)
        return [Waiter(**row) for row in rows if not is_dead(row["process"])]


def join(connection: Connection, claim: Claim, head_start_s: float, ttl_s: float) -> int:
    at = now(connection)
    # Rows are kept well past their expiry, so that a waiter that was held up keeps its place.
    connection.execute(delete(waiters).where(waiters.c.expires_at < at - DAY_S))
    new = insert(waiters).values(
        process=this_process(),
        arrived_at=at,
        rank=at - head_start_s,
        expires_at=at + ttl_s,
        devices=[],
        **claim.model_dump(include={"holder", "scheduled"}),
        run=claim.run_to_show,
    )
    waiter: int = connection.execute(new.returning(waiters.c.id)).scalar_one()
    return waiter


def refresh(connection: Connection, waiter: int, ttl_s: float, **values: object) -> None:
    this = update(waiters).where(waiters.c.id == waiter)
    connection.execute(this.values(expires_at=now(connection) + ttl_s, **values))


def candidates_ahead(connection: Connection, waiter: int) -> Iterator[list[str]]:
    """The devices that each live waiter before this one would take, in the queue's order."""
    query = select(waiters.c.devices, waiters.c.process).where(_ahead(connection, waiter))
    is_dead = cache(has_died)
    with connection.execute(query.order_by(*_ORDER)) as rows:
        yield from (row.devices for row in rows if not is_dead(row.process))


def count_ahead(connection: Connection, waiter: int) -> int:
    return connection.execute(select(func.count()).where(_ahead(connection, waiter))).scalar_one()


def leave(connection: Connection, waiter: int) -> None:
    connection.execute(delete(waiters).where(waiters.c.id == waiter))


def _ahead(connection: Connection, waiter: int) -> ColumnElement[bool]:
    rank = select(waiters.c.rank).where(waiters.c.id == waiter).scalar_subquery()
    before = tuple_(*_ORDER) < tuple_(rank, literal(waiter))
    return before & (waiters.c.expires_at > now(connection))
