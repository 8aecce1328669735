"""The queue for devices, as rows."""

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

from coldlap.core.lease import Claim, Waiter
from coldlap.core.words import DAY_S
from coldlap.store.database import Database, now
from coldlap.store.schema import waiters
from coldlap.system.identity import has_died, this_process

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
