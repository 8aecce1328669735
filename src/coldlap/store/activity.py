"""What the farm has been doing: its runs, its leases and its temperatures. Read-only."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, bindparam, cast, exists, func, or_, select

from coldlap.core.device import Reading
from coldlap.store.database import Database
from coldlap.store.devices import unit_readings
from coldlap.store.schema import answers, leases, results, runs, waiters


class Held(NamedTuple):
    start: float
    end: float
    """For a lease that has not ended, when it expires."""
    by_hand: bool = False


class StoredRun(NamedTuple):
    id: str
    request: dict[str, Any]
    started_at: float
    experiment: str


def newest_runs(db: Database, limit: int, offset: int, *, without_prefect: bool) -> list[StoredRun]:
    """`without_prefect` keeps only those that no lasting Prefect server ran."""
    query = select(*(runs.c[name] for name in StoredRun._fields)).order_by(runs.c.started_at.desc())
    if without_prefect:
        query = query.where(runs.c.url.is_(None))
    with db.read() as connection:
        return [StoredRun(*row) for row in connection.execute(query.limit(limit).offset(offset))]


def is_known_run(db: Database, run: str) -> bool:
    columns = (runs.c.id, results.c.run, answers.c.id)
    traces = [exists().where(column == run) for column in (*columns, waiters.c.run)]
    traces.append(exists().where(leases.c.ended_at.is_(None), leases.c.run == run))
    with db.read() as connection:
        return bool(connection.scalar(select(or_(*traces))))


def times_held(db: Database, since: float) -> dict[str, list[Held]]:
    c, found = leases.c, defaultdict(list)
    query = select(c.device, c.started_at, c.ended_at, c.expires_at, c.by_hand)
    # With OR in place of UNION, SQLite reads every lease that there ever was.
    recent = query.where(c.ended_at >= since).union_all(query.where(c.ended_at.is_(None)))
    with db.read() as connection:
        for device, start, ended_at, expires_at, by_hand in connection.execute(recent).all():
            found[device].append(Held(start, min(ended_at or expires_at, expires_at), by_hand))
    return dict(found)


def thinned_readings(
    db: Database, devices: Iterable[str], since: float, step_s: float
) -> dict[str, list[Reading]]:
    """One for each step that has any: when it began, its mean, and the work done in it."""
    c = unit_readings.c
    step = cast(c.at / step_s, BigInteger).label("step")
    query = select(step, func.min(c.at), func.avg(c.celsius), func.sum(c.worked_s))
    query = query.where(c.device == bindparam("device"), c.at >= since)
    query = query.group_by("step").order_by("step")
    with db.read() as connection:
        return {
            device: [
                Reading(*row[1:]) for row in connection.execute(query, {"device": device}).all()
            ]
            for device in devices
        }
