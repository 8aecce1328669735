"""Leases, as rows. Who gets one is decided in `coldlap.leases`."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from coldlap.core.errors import LeaseLostError
from coldlap.core.lease import Claim, Lease
from coldlap.store.database import Database, now
from coldlap.store.schema import leases
from coldlap.system.identity import has_died, this_process

_OPEN = leases.c.ended_at.is_(None)


def active(db: Database) -> dict[str, Lease]:
    """The live lease of each device that has one."""
    with db.read() as connection:
        rows = connection.execute(
            select(leases).where(_OPEN, leases.c.expires_at > now(connection))
        )
        return {
            row["device"]: Lease(**row) for row in rows.mappings() if not has_died(row["process"])
        }


def rested_s(db: Database, devices: Iterable[str]) -> dict[str, float]:
    """How long ago each device's last lease ended. One that never had a lease is left out."""
    with db.read() as connection:
        ends = {device: last_end(connection, device) for device in devices}
        at = now(connection)
    return {device: at - end for device, end in ends.items() if end is not None}


def last_end(connection: Connection, device: str) -> float | None:
    query = select(func.max(leases.c.ended_at)).where(leases.c.device == device)
    end: float | None = connection.scalar(query)
    return end


def holders(connection: Connection) -> dict[str, str]:
    """Who holds each device, after ending the leases that expired or whose holder died."""
    at = now(connection)
    rows = connection.execute(select(leases).where(_OPEN)).all()
    dead = set(filter(has_died, {row.process for row in rows}))
    over = {row.token for row in rows if row.expires_at <= at or row.process in dead}
    if over:
        _end(connection, leases.c.token.in_(over))
    return {row.device: row.holder for row in rows if row.token not in over}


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
        **claim.model_dump(include={"holder", "job", "run"}),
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
