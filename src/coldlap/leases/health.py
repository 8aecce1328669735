"""When a unit that keeps failing is set aside, and for how long. Pure."""

from pydantic import PositiveFloat, PositiveInt

from coldlap.core.base import Spec
from coldlap.core.unit import Health

_MAX_DOUBLINGS = 4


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
