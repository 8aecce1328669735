"""When units were held and how warm they were, in bulk and for drawing. Read-only."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, cast, func, select

from coldlap.core.unit import Reading
from coldlap.store.database import Database
from coldlap.store.schema import leases
from coldlap.store.units import unit_readings


class Held(NamedTuple):
    start: float
    end: float
    """For a lease that has not ended, when it expires."""
    by_hand: bool = False


def times_held(db: Database, since: float) -> dict[str, list[Held]]:
    c, found = leases.c, defaultdict(list)
    query = select(c.device, c.started_at, c.ended_at, c.expires_at, c.by_hand)
    # With OR in place of UNION, SQLite reads every lease that there ever was.
    recent = query.where(c.ended_at >= since).union_all(query.where(c.ended_at.is_(None)))
    with db.read() as connection:
        for device, start, ended_at, expires_at, by_hand in connection.execute(recent):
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
            device: [Reading(*row[1:]) for row in connection.execute(query, {"device": device})]
            for device in devices
        }
