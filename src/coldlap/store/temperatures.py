"""A unit's readings, thinned out for drawing. Read-only."""

from collections.abc import Iterable

from sqlalchemy import BigInteger, bindparam, cast, func, select

from coldlap.core.unit import Reading
from coldlap.store.database import Database
from coldlap.store.units import unit_readings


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
