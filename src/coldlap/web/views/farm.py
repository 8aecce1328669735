"""The farm now, and its last hours."""

import time
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from coldlap.core.base import Record
from coldlap.core.device import Reading
from coldlap.core.errors import ColdlapError
from coldlap.core.lease import Lease, Waiter
from coldlap.core.words import DAY_S
from coldlap.leases.readiness import EVERY_SENSOR, gauge_of
from coldlap.pools.base import DeviceState
from coldlap.pools.device_farm.settings import Budget
from coldlap.store import devices, farm, leases
from coldlap.store import leases as waiters
from coldlap.store.activity import thinned_readings, times_held
from coldlap.store.database import Database
from coldlap.web.site import Site
from coldlap.web.views.timeline import Activity, Spell, spells_of
from coldlap.web.wording import utc

USAGE_DAYS = 14
_STEPS = 360


class UnitNow(DeviceState):
    seen_at: float | None = None
    limit_c: float | None = None
    lease: Lease | None = None

    @property
    def celsius(self) -> float | None:
        gauge = gauge_of(self.conditions, EVERY_SENSOR)
        return gauge.celsius if gauge else None


class Minutes(Record):
    """Device Farm minutes, used or booked. Days are UTC."""

    pool: str
    today: float
    cap: float | None
    days: dict[date, float]


class Farm(Record):
    units: list[UnitNow]
    waiting: list[Waiter]
    minutes: list[Minutes]
    problems: dict[str, str]
    """By pool: why it shows no unit."""


class UnitDay(NamedTuple):
    id: str
    limit_c: float | None
    readings: list[Reading]
    spells: list[Spell]

    def total_s(self, what: Activity) -> float:
        return sum(spell.length_s for spell in self.spells if spell.what == what)


def farm_now(site: Site) -> Farm:
    return Farm(
        units=_units(site),
        waiting=waiters.waiting(site.db),
        minutes=_minutes(site),
        problems=site.poller.problems,
    )


def days_of(db: Database, now: list[UnitNow], start: float, end: float) -> list[UnitDay]:
    held = times_held(db, start)
    limits = dict.fromkeys(sorted(held)) | {unit.id: unit.limit_c for unit in now}
    readings = thinned_readings(db, limits, start, (end - start) / _STEPS)
    return [
        UnitDay(
            unit,
            limit_c,
            readings[unit],
            spells_of(held.get(unit, []), readings[unit], limit_c, start, end),
        )
        for unit, limit_c in sorted(limits.items())
    ]


def _units(site: Site) -> list[UnitNow]:
    """A unit that is in several pools stands as it was last seen by any."""
    poller, held = site.poller, leases.active(site.db)
    found = {each.id: UnitNow(**dict(each), seen_at=poller.seen_at) for each in poller.devices}
    for each in sorted(devices.sightings(site.db), key=lambda each: each.at):
        found[each.id] = UnitNow(**dict(each), seen_at=each.at)
    for device in held.keys() - found.keys():
        found[device] = UnitNow(id=device, pool="", state="leased")
    ordered = sorted(found.values(), key=lambda unit: (unit.pool, unit.id))
    return [_as_of_now(unit, held.get(unit.id)) for unit in ordered]


def _as_of_now(unit: UnitNow, lease: Lease | None) -> UnitNow:
    if lease:
        return unit.but(state="leased", holder=lease.holder, lease=lease, ready_in_s=None)
    if unit.ready_in_s and unit.seen_at:
        return unit.but(ready_in_s=max(unit.seen_at + unit.ready_in_s - time.time(), 0))
    return unit


def _minutes(site: Site) -> list[Minutes]:
    now, caps = time.time(), dict[str, float]()
    # The poller tells of a lab that cannot be read.
    with suppress(ColdlapError):
        budgets = {name: getattr(pool, "budget", None) for name, pool in site.lab.pools.items()}
        caps = {n: each.minutes_per_day for n, each in budgets.items() if isinstance(each, Budget)}
    days = [utc(now - back * DAY_S).date() for back in reversed(range(USAGE_DAYS))]
    used = {(u.pool, u.day): u.minutes for u in farm.usage(site.db, now - USAGE_DAYS * DAY_S)}
    return [
        Minutes(
            pool=pool,
            today=used.get((pool, days[-1]), 0),
            cap=caps.get(pool),
            days={day: used.get((pool, day), 0) for day in days},
        )
        for pool in sorted(caps.keys() | {pool for pool, _ in used})
    ]
