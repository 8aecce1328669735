"""A simulated Android phone that the real adb server connects to. See docs/simulated-phones.md."""

from tests.sim.phone.bench import Bench
from tests.sim.phone.phone import Phone
from tests.sim.phone.runners import make_own_runtime, make_program, make_runtime
from tests.sim.phone.thermal import MODELS, ThermalModel

__all__ = [
    "MODELS",
    "Bench",
    "Phone",
    "ThermalModel",
    "make_own_runtime",
    "make_program",
    "make_runtime",
]
