"""Keeps a unit's readings, and what they teach about it."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from coldlap.core.unit import Reading, Unit
from coldlap.leases.curve import fit, idle_level, stretches_of
from coldlap.store import units

WINDOW = 600
"""The readings that count. Older ones tell of another room."""


class Learnt(NamedTuple):
    unit: Unit
    rest: Sequence[Reading] = ()
    """The readings since it last worked."""


def learn(unit: Unit, readings: Sequence[Reading], settle_s: float) -> Learnt:
    rest = stretches_of(readings)[-1]
    idle_c = idle_level(rest, unit.idle_c, settle_s)
    return Learnt(unit.but(curve=fit(readings) or unit.curve, idle_c=idle_c), rest)


def observe(
    connection: Connection, device: str, reading: Reading, settle_s: float, used_at: float = 0
) -> Learnt:
    """Stores a reading. `used_at` is when the unit was last in others' hands, if ever."""
    earlier = units.readings(connection, device, limit=WINDOW)
    if earlier and earlier[-1].at < used_at:
        reading = reading._replace(worked_s=used_at - earlier[-1].at)
    units.add_reading(connection, device, reading)
    learnt = learn(units.unit(connection, device), sorted([*earlier, reading]), settle_s)
    units.save_unit(connection, learnt.unit)
    return learnt
