"""Whether a device may be leased now, why not, and for how long. Pure."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from coldlap.core.lap import Conditions, Lap
from coldlap.core.unit import Reading, Unit
from coldlap.core.words import counted, span
from coldlap.leases.cooldown import Cooldown, Sensor
from coldlap.leases.curve import wait_s

THROTTLED = "throttled"
"""How the mark of a lap begins that heat has slowed."""
EVERY_SENSOR: tuple[Sensor, ...] = ("skin", "battery", "cpu")
"""For showing a device's temperature where its pool is not at hand."""
_STEP_C = 1.5
_NEAR_HOT_C = 2


class Gauge(NamedTuple):
    sensor: Sensor
    celsius: float


def gauge_of(conditions: Conditions, sensors: Sequence[Sensor] = Cooldown.sensors) -> Gauge | None:
    """The temperature that a pool's limits apply to."""
    readings = (Gauge(sensor, getattr(conditions, f"{sensor}_c")) for sensor in sensors)
    return next((each for each in readings if each.celsius is not None), None)


class Obstacle(NamedTuple):
    state: Literal["cooling", "set_aside", "unavailable"]
    reason: str
    ready_in_s: float | None = None


def obstacle_to_lap(
    conditions: Conditions, cooldown: Cooldown, limit_c: float, cool_in_s: float | None
) -> Obstacle | None:
    """What the sensors say against a lap. On a device, `gate.sh` applies the same rule."""
    percent, gauge = conditions.battery_percent, gauge_of(conditions, cooldown.sensors)
    if percent is not None and percent < cooldown.min_battery_percent:
        low = f"its battery is at {percent:.0f} %, below {cooldown.min_battery_percent:g} %"
        if conditions.charging:
            return Obstacle("cooling", f"{low}, and charging")
        return Obstacle("unavailable", f"{low}, and not charging. Charge it")
    if gauge and gauge.celsius > limit_c:
        warm = f"its {gauge.sensor} is at {gauge.celsius:.1f} °C, above {limit_c:.1f} °C"
        return Obstacle("cooling", warm, cool_in_s)
    if (conditions.thermal_status or 0) > cooldown.max_thermal_status:
        return Obstacle("cooling", f"its thermal status is {conditions.thermal_status}")
    return None


def obstacle_to_lease(
    conditions: Conditions,
    cooldown: Cooldown,
    unit: Unit,
    rest: Sequence[Reading],
    rested_s: float | None,
    at: float,
) -> Obstacle | None:
    """Of all that stands in the way, what will last longest."""
    health, limit_c = unit.health, cooldown.limit_c(unit.idle_c)
    cool_in_s = wait_s(unit.curve, rest, limit_c, cooldown.poll_s)
    found = [obstacle_to_lap(conditions, cooldown, limit_c, cool_in_s)]
    if health.set_aside_until and health.set_aside_until > at:
        reason = f"it is set aside after {counted(health.failures, 'failure')} in a row"
        last = (health.last_failure or "").rstrip(".")
        return Obstacle("set_aside", f"{reason}. The last: {last}", health.set_aside_until - at)
    if cooldown.above_idle_c and unit.idle_c is None and rest:
        left_s = cooldown.settle_s - (at - rest[0].at)
        found.append(Obstacle("cooling", "its idle level is being learnt", max(left_s, 0) or None))
    rest_s = max(
        cooldown.min_rest_s, 0 if gauge_of(conditions, cooldown.sensors) else cooldown.blind_rest_s
    )
    if rested_s is not None and rested_s < rest_s:
        found.append(Obstacle("cooling", f"it rests {span(rest_s)} after use", rest_s - rested_s))
    return max(filter(None, found), key=_length_s, default=None)


def next_preferred_c(preferred_c: float, lap: Lap, cooldown: Cooldown) -> float:
    """Where a job's later laps should start. From the same start, a warm lap would only recur."""
    before, after = (gauge_of(each, cooldown.sensors) for each in (lap.before, lap.after))
    if not (lap.marks and before and after):
        return preferred_c
    throttled = any(mark.startswith(THROTTLED) for mark in lap.marks)
    if not throttled and after.celsius < cooldown.hot_c - _NEAR_HOT_C:
        return preferred_c
    return min(preferred_c, before.celsius - _STEP_C - max(after.celsius - cooldown.hot_c, 0))


def _length_s(obstacle: Obstacle) -> float:
    return math.inf if obstacle.ready_in_s is None else obstacle.ready_in_s
