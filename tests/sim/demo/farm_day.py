"""The leases and temperatures of the history's last day, and two weeks of Device Farm minutes."""

import math
import time

from sqlalchemy import insert

from coldlap.store.devices import unit_readings
from coldlap.store.farm import Booking, bookings
from coldlap.store.schema import leases
from tests.sim.demo import stage
from tests.sim.demo.patterns import rng

_DAY_S, _STEP_S = 86_400, 60
_IDLE_C, _WORKING_C, _TAU_S = 26, 42, 420


def invent(home, results):
    start, end = time.time() - _DAY_S, time.time() - 10 * _STEP_S
    held = [
        {
            "device": result.device,
            "holder": result.title,
            "run": result.run,
            "by_hand": False,
            "started_at": at - result.held_s,
            "expires_at": at,
            "ended_at": at,
        }
        for result in results
        if (at := result.ended_at.timestamp()) > start
    ]
    readings = [row for unit in stage.UNITS for row in _readings(unit, held, start, end)]
    borrowed = {"device": "SIM5", "holder": "debugging", "by_hand": True, "run": None}
    times = {"started_at": end - 21_000, "expires_at": end - 17_400, "ended_at": end - 17_400}
    with home.db.write() as connection:
        connection.execute(insert(leases), [*held, borrowed | times])
        connection.execute(insert(unit_readings), readings)
        connection.execute(insert(bookings), [_booking(days_ago) for days_ago in range(14)])


def _readings(unit, held, start, end):
    own, celsius = [lease for lease in held if lease["device"] == unit], _IDLE_C
    for at in range(int(start), int(end), _STEP_S):
        works = any(lease["started_at"] < at <= lease["ended_at"] for lease in own)
        goal_c = _WORKING_C if works else _IDLE_C
        celsius = goal_c + (celsius - goal_c) * math.exp(-_STEP_S / _TAU_S)
        sensed_c = celsius + rng.gauss(0, 0.1)
        yield {"device": unit, "at": at, "celsius": sensed_c, "worked_s": _STEP_S * works}


def _booking(days_ago):
    minutes, name = rng.uniform(60, 190), f"simulated-{days_ago}"
    return Booking(
        **dict.fromkeys(("name", "run", "job", "batch", "project", "target"), name),
        pool=stage.CLOUD,
        private=False,
        slots=(0,),
        timeout_minutes=200,
        minutes=minutes,
        metered_minutes=minutes,
        booked_at=time.time() - days_ago * _DAY_S,
    ).model_dump()
