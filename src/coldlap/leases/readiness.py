"""Decides whether a device is cool and healthy enough for a lap, and if not, says why."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from coldlap.core.base import Spec
from coldlap.core.device import DeviceHistory, Health, Reading
from coldlap.core.lap import Conditions, Lap
from coldlap.core.words import counted, span
from coldlap.leases.curve import wait_s

Sensor = Literal["skin", "battery", "cpu"]
Celsius = Annotated[float, Field(ge=10, le=70)]

EVERY_SENSOR: tuple[Sensor, ...] = ("skin", "battery", "cpu")
"""For showing a device's temperature where its pool is not at hand."""
THROTTLED = "throttled"
"""The label at the start of the mark of a lap that heat has slowed."""
_STEP_C = 1.5
_NEAR_HOT_C = 2
_MAX_DOUBLINGS = 4


class Cooldown(Spec):
    """Temperatures are the skin's, or the battery's on a device that reports no skin."""

    sensors: ClassVar[tuple[Sensor, ...]] = ("skin", "battery")
    """The limits apply to the first of these that can be read."""
    default_max_c: ClassVar[float] = 33

    max_c: Celsius | None = None
    """No lap starts above this. The default is 33, or 36.5 on a phone with locked clocks."""
    above_idle_c: PositiveFloat | None = None
    """No lap starts further than this above the device's idle level. Given alone, it replaces
    `max_c`. iPhones and Device Farm do not take it."""
    hot_c: Celsius = 37
    """A lap that ends above this is marked, since recent Pixels silently cap their CPUs from 37 °C.
    Locked clocks make it 38.5. Setting it or `above_idle_c` drops both defaults for locked
    clocks."""
    max_thermal_status: int = Field(0, ge=0, le=6)
    """The highest thermal status at which a lap counts, on Android's scale of 0 to 6."""
    min_battery_percent: float = Field(20, ge=0, le=100)
    """Below this, a job waits for a phone that charges and passes over one that does not."""
    min_rest_s: NonNegativeFloat = 0
    """The least rest between one lease and the next."""
    blind_rest_s: NonNegativeFloat = 60
    """The rest before each lap on a device whose temperature cannot be read."""
    max_wait_s: PositiveFloat = 900
    """The longest wait for cooling between two laps. Then the job moves to another device."""
    settle_s: PositiveFloat = 180
    """A resting device that stays within 0.3 °C for this long is at its idle level."""
    poll_s: float = Field(2, ge=0.05, le=60)
    """The time between readings while a lap waits."""

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.limit_c() >= self.hot_c and (self.max_c or not self.above_idle_c):
            raise ValueError(f"max_c must lie below hot_c ({self.hot_c:g}); set both")
        return self

    @property
    def preferred_wait_s(self) -> float:
        """How long a lap waits for a start below the limit, after one that ran too warm."""
        return self.max_wait_s / 3

    def limit_c(self, idle_c: float | None = None) -> float:
        """The temperature at or below which a lap may start."""
        if self.above_idle_c is None:
            return self.max_c or self.default_max_c
        ceiling_c = self.max_c or self.hot_c
        return ceiling_c if idle_c is None else min(ceiling_c, idle_c + self.above_idle_c)


class HealthRules(Spec):
    max_failures: PositiveInt = 3
    """After this many faults of the lab in a row, a device is set aside."""
    set_aside_s: PositiveFloat = 600
    """After this it may take one job. Each further failure doubles the time, up to 16 times."""

    def after_failure(self, health: Health, reason: str, at: float) -> Health:
        failures = health.failures + 1
        extra = failures - self.max_failures
        until = at + self.set_aside_s * 2 ** min(extra, _MAX_DOUBLINGS) if extra >= 0 else None
        return Health(failures=failures, last_failure=reason, set_aside_until=until)


class Gauge(NamedTuple):
    sensor: Sensor
    celsius: float
    overrules_skin: bool = False


class Obstacle(NamedTuple):
    state: Literal["cooling", "set_aside", "unavailable"]
    reason: str
    ready_in_s: float | None = None


def gauge_of(conditions: Conditions, sensors: Sequence[Sensor] = Cooldown.sensors) -> Gauge | None:
    """Returns the temperature that a pool's limits apply to, with its sensor."""
    if conditions.skin_in_doubt and conditions.battery_c and "skin" in sensors:
        return Gauge("battery", conditions.battery_c, overrules_skin=True)
    readings = (Gauge(sensor, getattr(conditions, f"{sensor}_c")) for sensor in sensors)
    return next((each for each in readings if each.celsius is not None), None)


def obstacle_to_lease(
    conditions: Conditions,
    cooldown: Cooldown,
    history: DeviceHistory,
    rest: Sequence[Reading],
    rested_s: float | None,
    at: float,
) -> Obstacle | None:
    """Returns the obstacle that will last longest, or None if the device is ready."""
    health, limit_c = history.health, cooldown.limit_c(history.idle_c)
    if health.set_aside_until and health.set_aside_until > at:
        reason = f"it is set aside after {counted(health.failures, 'failure')} in a row"
        last = (health.last_failure or "").rstrip(".")
        return Obstacle("set_aside", f"{reason}. The last: {last}", health.set_aside_until - at)
    cool_in_s = wait_s(history.curve, rest, limit_c, cooldown.poll_s)
    found = [obstacle_to_lap(conditions, cooldown, limit_c, cool_in_s)]
    if cooldown.above_idle_c and history.idle_c is None and rest:
        left_s = cooldown.settle_s - (at - rest[0].at)
        found.append(
            Obstacle(
                "cooling", "coldlap is learning its temperature at rest", max(left_s, 0) or None
            )
        )
    is_blind = gauge_of(conditions, cooldown.sensors) is None
    rest_s = max(cooldown.min_rest_s, cooldown.blind_rest_s if is_blind else 0)
    if rested_s is not None and rested_s < rest_s:
        found.append(Obstacle("cooling", f"it rests {span(rest_s)} after use", rest_s - rested_s))
    return max(filter(None, found), key=lambda each: each.ready_in_s or math.inf, default=None)


def obstacle_to_lap(
    conditions: Conditions, cooldown: Cooldown, limit_c: float, cool_in_s: float | None
) -> Obstacle | None:
    """Returns what the sensors say against a lap. On a device, `gate.sh` applies the same rule."""
    percent, gauge = conditions.battery_percent, gauge_of(conditions, cooldown.sensors)
    if percent is not None and percent < cooldown.min_battery_percent:
        low = low_battery(percent, cooldown)
        if conditions.charging:
            return Obstacle("cooling", f"{low}, and charging")
        return Obstacle("unavailable", f"{low}, and not charging. Charge it")
    if gauge and gauge.celsius > limit_c:
        return Obstacle("cooling", too_warm(gauge, limit_c), cool_in_s)
    if (status := conditions.thermal_status or 0) > cooldown.max_thermal_status:
        return Obstacle("cooling", raised_status(status))
    return None


def low_battery(percent: float, cooldown: Cooldown) -> str:
    return f"its battery is at {percent:.0f} %, below {cooldown.min_battery_percent:g} %"


def too_warm(gauge: Gauge, limit_c: float) -> str:
    why = ", and its skin sensor reads far less, so that sensor may be stuck" * gauge.overrules_skin
    return f"its {gauge.sensor} is at {gauge.celsius:.1f} °C, above {limit_c:.1f} °C{why}"


def raised_status(status: int) -> str:
    return f"its thermal status is {status}"


def next_preferred_c(preferred_c: float, lap: Lap, cooldown: Cooldown) -> float:
    """Lowers the start of a job's later laps after a warm one, which would otherwise recur."""
    before, after = (gauge_of(each, cooldown.sensors) for each in (lap.before, lap.after))
    if not (lap.marks and before and after):
        return preferred_c
    throttled = any(mark.startswith(THROTTLED) for mark in lap.marks)
    if not throttled and after.celsius < cooldown.hot_c - _NEAR_HOT_C:
        return preferred_c
    return min(preferred_c, before.celsius - _STEP_C - max(after.celsius - cooldown.hot_c, 0))
