"""When a device may start a lap, as its pool's file says."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from coldlap.core.base import Spec

Sensor = Literal["skin", "battery", "cpu"]
Celsius = Annotated[float, Field(ge=10, le=70)]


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
