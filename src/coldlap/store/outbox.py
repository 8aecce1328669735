"""Files that wait to be published, and alerts that wait to be sent."""

from collections.abc import Mapping

from sqlalchemy import Connection, func, insert, select, update

from coldlap.store.database import Database, now
from coldlap.store.schema import outbox

CLAIM_S = 120
"""Longer than an upload can take, so that two senders never have one file in flight."""

ALERTS = "alerts"
"""Stands in an alert's row where a file has its run."""

_WAITING = outbox.c.delivered_at.is_(None)


def add_to_outbox(connection: Connection, run: str, files: Mapping[str, bytes]) -> None:
    for key, body in files.items():
        if not connection.scalar(select(outbox.c.key).where(outbox.c.key == key)):
            connection.execute(insert(outbox).values(key=key, run=run, body=body, claimed_until=0))


def claim_next(db: Database, *, alerts: bool = False) -> tuple[str, bytes] | None:
    wanted = outbox.c.run == ALERTS if alerts else outbox.c.run != ALERTS
    with db.write() as connection:
        at = now(connection)
        free = select(outbox.c.key, outbox.c.body).where(_WAITING, outbox.c.claimed_until < at)
        if not (row := connection.execute(free.where(wanted).limit(1)).first()):
            return None
        _set(connection, row.key, claimed_until=at + CLAIM_S)
        return row.key, row.body


def mark_delivered(db: Database, key: str, location: str) -> None:
    with db.write() as connection:
        _set(connection, key, delivered_at=now(connection), location=location, error=None, body=b"")


def mark_failed(db: Database, key: str, error: str) -> None:
    with db.write() as connection:
        _set(connection, key, claimed_until=0, error=error)


def files_of(db: Database, run: str) -> list[tuple[str, str | None]]:
    """The key of each of the run's files, and its location once it is delivered."""
    query = select(outbox.c.key, outbox.c.location).where(outbox.c.run == run)
    with db.read() as connection:
        return [(row.key, row.location) for row in connection.execute(query.order_by(outbox.c.key))]


def backlog(db: Database) -> tuple[int, str | None]:
    """How many files wait, and an error that one of them met."""
    with db.read() as connection:
        query = select(func.count(), func.max(outbox.c.error)).where(_WAITING)
        query = query.where(outbox.c.run != ALERTS)
        count, error = connection.execute(query).one()
    return count, error


def _set(connection: Connection, key: str, **values: object) -> None:
    connection.execute(update(outbox).where(outbox.c.key == key).values(**values))
