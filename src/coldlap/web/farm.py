"""The farm, live: its devices, its queue, its minutes, and what each device did today."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from coldlap.core.base import Record
from coldlap.core.device import Reading
from coldlap.core.errors import ColdlapError
from coldlap.core.lease import Lease, Waiter
from coldlap.core.words import DAY_S, span
from coldlap.leases.readiness import EVERY_SENSOR, gauge_of
from coldlap.pools.base import DeviceState
from coldlap.pools.device_farm.settings import Budget
from coldlap.store import devices, farm, leases
from coldlap.store.activity import Held, thinned_readings, times_held
from coldlap.store.database import Database
from coldlap.web import figure as f
from coldlap.web.render import render
from coldlap.web.site import Here, Site
from coldlap.web.svg import heat_curve, unbroken
from coldlap.web.wording import utc

router = APIRouter()


Activity = Literal["measuring", "cooling", "by hand", "idle"]
# Of two things at once the earlier one counts: a job may hold a unit while it cools between laps.
_ORDER: tuple[Activity, ...] = ("by hand", "cooling", "measuring", "idle")
USAGE_DAYS = 14
_STEPS = 360
_PIXELS = 800
_CUT = {"fillmode": "overlay", "fgcolor": "var(--surface)", "size": 5}
_LOOKS: dict[Activity, f.Json] = {
    "idle": {"marker": {"color": "var(--border)"}, "width": 0.1},
    "measuring": {"marker": {"color": f.colour(0)}, "width": 0.7},
    "cooling": {"marker": {"color": f.colour(1), "pattern": _CUT | {"shape": "/"}}, "width": 0.45},
    "by hand": {"marker": {"color": f.colour(3), "pattern": _CUT | {"shape": "x"}}, "width": 0.7},
}
_CURVE_S, _CURVE_STEP_S = 3600, 30
_LISTED = 50


class Spell(NamedTuple):
    what: Activity
    start: float
    end: float

    @property
    def length_s(self) -> float:
        return self.end - self.start


class DeviceNow(DeviceState):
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
    units: list[DeviceNow]
    waiting: list[Waiter]
    minutes: list[Minutes]
    problems: dict[str, str]
    """By pool: why it shows no unit."""


class DeviceDay(NamedTuple):
    id: str
    limit_c: float | None
    readings: list[Reading]
    spells: list[Spell]

    def total_s(self, what: Activity) -> float:
        return sum(spell.length_s for spell in self.spells if spell.what == what)


@router.get("/farm")
def farm_page(
    request: Request, site: Here, hours: Annotated[int, Query(ge=1, le=24)] = 24
) -> Response:
    end = time.time()
    start, now = end - hours * 3600, farm_now(site)
    days = _days_of(site.db, now.units, start, end)
    # Far finer than the day's, or a phone that has just got hot would not look it.
    recent = thinned_readings(
        site.db, (unit.id for unit in now.units), end - _CURVE_S, _CURVE_STEP_S
    )
    curves = {u.id: heat_curve(recent[u.id], u.limit_c, end - _CURVE_S, end) for u in now.units}
    page = render(
        request,
        "farm.html",
        farm=now,
        askers=site.askers.of({waiter.run for waiter in now.waiting[:_LISTED] if waiter.run}),
        listed=_LISTED,
        days={day.id: day for day in days},
        curves=curves,
        hours=hours,
        now=end,
        timeline=_timeline_figure(days, start, end),
        temperatures=_temperature_figure(days, start, end),
    )
    site.poller.refresh(site.lab)
    return page


def spells_of(
    held: Sequence[Held],
    readings: Sequence[Reading],
    limit_c: float | None,
    start: float,
    end: float,
) -> list[Spell]:
    """They cover the time from `start` to `end`, without overlap."""
    leased = (Spell("by hand" if h.by_hand else "measuring", h.start, h.end) for h in held)
    edges: list[tuple[float, Activity, int]] = [(start, "idle", 1), (end, "idle", 0)]
    for what, begins, ends in (*leased, *_cooling(readings, limit_c)):
        if (begins := max(begins, start)) < (ends := min(ends, end)):
            edges += [(begins, what, 1), (ends, what, -1)]
    going = dict.fromkeys(_ORDER, 0)
    turns: list[tuple[Activity, float]] = []
    for (at, what, step), (until, _, _) in pairwise(sorted(edges)):
        going[what] += step
        if until > at:
            doing = next(filter(going.get, _ORDER))
            if not turns or turns[-1][0] != doing:
                turns.append((doing, at))
    return [Spell(what, at, until) for (what, at), (_, until) in pairwise([*turns, ("idle", end)])]


def farm_now(site: Site) -> Farm:
    return Farm(
        units=_units(site),
        waiting=leases.waiting(site.db),
        minutes=_minutes(site),
        problems=site.poller.problems,
    )


def _joined(spells: Sequence[Spell], what: Activity, gap_s: float) -> list[Spell]:
    """The spells of one activity, with those that are nearer than `gap_s` made one."""
    found: list[list[float]] = []
    for _, start, end in (spell for spell in spells if spell.what == what):
        if found and start - found[-1][1] < gap_s:
            found[-1][1] = end
        else:
            found.append([start, end])
    return [Spell(what, start, end) for start, end in found]


def _days_of(db: Database, now: list[DeviceNow], start: float, end: float) -> list[DeviceDay]:
    held = times_held(db, start)
    limits = dict.fromkeys(sorted(held)) | {unit.id: unit.limit_c for unit in now}
    readings = thinned_readings(db, limits, start, (end - start) / _STEPS)
    return [
        DeviceDay(
            unit,
            limit_c,
            readings[unit],
            spells_of(held.get(unit, []), readings[unit], limit_c, start, end),
        )
        for unit, limit_c in sorted(limits.items())
    ]


def _timeline_figure(days: Sequence[DeviceDay], start: float, end: float) -> f.Json:
    traces = []
    for activity, look in _LOOKS.items():
        spells = [
            (row, s)
            for row, day in enumerate(days)
            for s in _joined(day.spells, activity, (end - start) / _PIXELS)
        ]
        bars = [
            (round(1000 * s.length_s), row, f"{activity}, {span(s.length_s)}", None)
            for row, s in spells
        ]
        starts = [round(1000 * spell.start) for _, spell in spells]
        bar = f.trace(activity, bars, type="bar", orientation="h", base=starts, **look)
        traces.append(bar | {"marker": look["marker"] | {"line": {"width": 0}}})
    rows = {"tickvals": list(range(len(days))), "ticktext": [f.name(day.id) for day in days]}
    return f.figure_of(
        traces,
        110 + 34 * len(days),
        barmode="overlay",
        xaxis=_time_axis(start, end),
        yaxis=f.axis("", **rows, range=[len(days) - 0.5, -0.5], showgrid=False, fixedrange=True),
    )


def _temperature_figure(days: Sequence[DeviceDay], start: float, end: float) -> f.Json:
    traces = []
    for index, day in enumerate(days):
        xs: list[int] = []
        ys: list[float | None] = []
        for run in unbroken(day.readings):
            xs += [round(1000 * reading.at) for reading in (*run, run[-1])]
            ys += [*(round(reading.celsius, 1) for reading in run), None]
        look = {"mode": "lines", "line": f.dashed(index), "hovertemplate": "%{y} °C at %{x|%H:%M}"}
        traces.append({"type": "scatter", "name": f.name(day.id), "x": xs, "y": ys} | look)
    limits = sorted({round(day.limit_c, 1) for day in days if day.limit_c and day.readings})
    return f.figure_of(
        traces,
        320,
        xaxis=_time_axis(start, end),
        yaxis=f.axis("°C"),
        shapes=[f.level(limit_c, f"limit {limit_c:g} °C") for limit_c in limits[:3]],
    )


def _cooling(readings: Sequence[Reading], limit_c: float | None) -> Iterator[Spell]:
    """Above its limit and at rest."""
    for earlier, later in (pair for run in unbroken(readings) for pair in pairwise(run)):
        if limit_c and earlier.celsius > limit_c:
            yield Spell("cooling", earlier.at, later.at - later.worked_s)


def _units(site: Site) -> list[DeviceNow]:
    """A unit that is in several pools stands as it was last seen by any."""
    poller, held = site.poller, leases.active(site.db)
    found = {each.id: DeviceNow(**dict(each), seen_at=poller.seen_at) for each in poller.devices}
    for each in sorted(devices.sightings(site.db), key=lambda each: each.at):
        found[each.id] = DeviceNow(**dict(each), seen_at=each.at)
    for device in held.keys() - found.keys():
        found[device] = DeviceNow(id=device, pool="", state="leased")
    ordered = sorted(found.values(), key=lambda unit: (unit.pool, unit.id))
    return [_as_of_now(unit, held.get(unit.id)) for unit in ordered]


def _as_of_now(unit: DeviceNow, lease: Lease | None) -> DeviceNow:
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


def _time_axis(start: float, end: float) -> f.Json:
    return f.axis("UTC", type="date", tickangle=0, range=[f.date(start), f.date(end)])
