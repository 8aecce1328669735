"""Keeps the store and the log up to date about a device while its laps run."""

import logging
import math

from coldlap.core.lap import Conditions, Lap
from coldlap.core.unit import Reading, UnitStatus
from coldlap.core.words import span
from coldlap.leases.curve import observe, wait_s
from coldlap.leases.readiness import Cooldown, gauge_of
from coldlap.pools.shell.transcript import GateReading
from coldlap.store import units
from coldlap.store.database import Database

log = logging.getLogger(__name__)

_REMIND_S = 60


class Watch:
    def __init__(self, db: Database, cooldown: Cooldown, status: UnitStatus) -> None:
        self._db, self._cooldown, self._status = db, cooldown, status
        self._said_at = -math.inf

    def reading(self, seen: GateReading, limit_c: float) -> None:
        at, ready_in_s = seen.at.timestamp(), None
        with self._db.write() as connection:
            conditions = self._status.conditions
            if seen.gauge:
                reading = Reading(at, seen.gauge.celsius)
                unit, rest = observe(connection, self._status.id, reading, self._cooldown.settle_s)
                ready_in_s = wait_s(unit.curve, rest, limit_c, self._cooldown.poll_s)
                conditions = conditions.but(**{f"{seen.gauge.sensor}_c": reading.celsius})
            reason = _reason(seen, limit_c)
            self._note(at, conditions, reason, ready_in_s)
            units.save_statuses(connection, self._status.pool, [self._status])
        if reason and at - self._said_at > _REMIND_S:
            estimate = f", ready in about {span(ready_in_s)}" if ready_in_s else ""
            log.info("%s waits between laps: %s%s", self._status.id, reason, estimate)
            self._said_at = at

    def lap(self, lap: Lap) -> None:
        at = lap.started_at.timestamp() + lap.duration_s
        self._note(at, lap.after, None, None)
        with self._db.write() as connection:
            if gauge := gauge_of(lap.after, self._cooldown.sensors):
                reading = Reading(at, gauge.celsius, worked_s=max(lap.duration_s, 0.01))
                observe(connection, self._status.id, reading, self._cooldown.settle_s)
            units.save_statuses(connection, self._status.pool, [self._status])

    def _note(
        self, at: float, conditions: Conditions, reason: str | None, ready_in_s: float | None
    ) -> None:
        self._status = self._status.but(
            at=at,
            conditions=conditions,
            state="cooling" if reason else "ready",
            reason=reason,
            ready_in_s=ready_in_s,
        )


def _reason(seen: GateReading, limit_c: float) -> str | None:
    if seen.obstacle == "warm" and seen.gauge:
        sensor, celsius = seen.gauge
        return f"its {sensor} is at {celsius:.1f} °C, above {limit_c:.1f} °C"
    return {
        "battery": "its battery is low, and charging",
        "status": "its thermal status is raised",
        "resting": "it has no sensor, so it rests for a fixed time",
    }.get(seen.obstacle)
