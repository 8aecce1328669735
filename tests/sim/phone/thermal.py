"""How a simulated phone heats, throttles and cools. The figures are invented, not measured."""

import math
import random
from dataclasses import dataclass

STEP_S = 0.5


@dataclass(frozen=True)
class ThermalModel:
    """Work heats the die at once, the skin after it, and the chassis and battery last."""

    rise_c: float
    """How far above idle the skin would settle with the big cores flat out."""
    tau_s: float
    """The skin's time constant."""
    soak_share: float = 0.25
    soak_tau_s: float = 1500
    """This share of the rise soaks into the chassis, and leaves it this slowly."""
    die_tau_s: float = 6
    idle_c: float = 3
    """Above the room."""
    throttle_c: float = 39
    die_weight_c: float = 0
    """It throttles when the skin, plus this much at full power, passes `throttle_c`."""
    status_c: float = 39
    """The skin temperature at which Android first reports a thermal status."""
    visible: bool = True
    """Whether throttling shows in cpufreq. A limiter in hardware only makes work slower."""
    has_skin_sensor: bool = True
    noise_c: float = 0.1


MODELS = {
    "pixel3": ThermalModel(rise_c=36, tau_s=240),
    "fanned": ThermalModel(rise_c=18, tau_s=90, soak_share=0.15),
    "cased": ThermalModel(rise_c=52, tau_s=600, soak_share=0.35, soak_tau_s=2400),
    "early_cap": ThermalModel(rise_c=45, tau_s=300, throttle_c=37, die_weight_c=2, noise_c=0.2),
    "silent": ThermalModel(rise_c=40, tau_s=260, throttle_c=47, die_weight_c=12, visible=False),
    "battery_only": ThermalModel(rise_c=36, tau_s=240, has_skin_sensor=False),
}


class Body:
    """The temperatures of one phone."""

    def __init__(self, model: ThermalModel, room_c: float, rng: random.Random):
        self.model, self.room_c, self.rng = model, room_c, rng
        self.power = 0.0  # As the die feels it, from 0 to 1.
        self.fast_c = self.battery_c = room_c + model.idle_c
        self.soak_c = 0.0

    @property
    def skin_c(self):
        return self.fast_c + self.soak_c

    @property
    def die_c(self):
        return self.skin_c + 2 + 35 * self.power

    @property
    def ceiling(self):
        """The share of their top frequency that the cores are allowed."""
        over_c = self.skin_c + self.model.die_weight_c * self.power - self.model.throttle_c
        return 1.0 if over_c <= 0 else max(0.3, 0.85 - 0.12 * over_c)

    @property
    def status(self):
        return min(max(math.floor((self.skin_c - self.model.status_c) / 4) + 1, 0), 4)

    def sensed(self, celsius):
        return celsius + self.rng.gauss(0, self.model.noise_c)

    def advance(self, seconds, power=0.0):
        """Exact for a steady power once the die has followed it, so idle time is cheap."""
        model = self.model
        while seconds > 0:
            step_s = min(seconds, STEP_S if abs(self.power - power) > 0.01 else 20)
            seconds -= step_s
            self.power = _toward(self.power, power, step_s / model.die_tau_s)
            rise_c = model.rise_c * self.power
            fast_c = self.room_c + model.idle_c + rise_c * (1 - model.soak_share)
            self.fast_c = _toward(self.fast_c, fast_c, step_s / model.tau_s)
            self.soak_c = _toward(self.soak_c, rise_c * model.soak_share, step_s / model.soak_tau_s)
            self.battery_c = _toward(self.battery_c, self.skin_c - 1, step_s / 90)

    def work(self, work_s, share, load=1.0):
        """Does what takes `work_s` at top frequency, with the clock asked to be at `share` of it.

        Gives the seconds that it took and how many of them were throttled.
        """
        took_s = throttled_s = 0.0
        while work_s > 1e-9:
            speed = min(share, self.ceiling)
            step_s = min(STEP_S, work_s / speed)
            self.advance(step_s, load * (0.1 + 0.9 * speed**2.5))
            work_s -= step_s * speed
            took_s += step_s
            throttled_s += step_s * (speed < share)
        return took_s, throttled_s


def _toward(value, goal, time_constants):
    return goal + (value - goal) * math.exp(-time_constants)
