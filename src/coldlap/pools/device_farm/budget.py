"""Device minutes: the estimate, the split into runs, and the caps. Pure."""

import math
from collections.abc import Sequence

from pydantic import Field, NonNegativeFloat, PositiveFloat

from coldlap.core.base import Spec
from coldlap.core.errors import DeviceError

SETUP_MINUTES = 3
"""What Device Farm adds to each run, even beyond its timeout."""
LEAST_TIMEOUT_MINUTES, MOST_TIMEOUT_MINUTES = 5, 150
_ROOM_MINUTES = MOST_TIMEOUT_MINUTES - SETUP_MINUTES


class OverBudgetError(DeviceError):
    """A run was not scheduled, because it could pass a cap."""


class Budget(Spec):
    minutes_per_run: NonNegativeFloat = 120
    """For all the jobs of one coldlap run on this pool."""
    minutes_per_day: NonNegativeFloat = 240
    lap_minutes: PositiveFloat = Field(1.5, le=_ROOM_MINUTES)
    """What a lap is expected to take, cooling included."""
    language_lap_minutes: PositiveFloat = Field(3, le=_ROOM_MINUTES)
    usd_per_minute: NonNegativeFloat = 0.17

    def minutes_a_lap(self, *, language: bool) -> float:
        return self.language_lap_minutes if language else self.lap_minutes

    def left_minutes(self, day_minutes: float) -> float:
        """What a run that begins now may take."""
        return max(min(self.minutes_per_run, self.minutes_per_day - day_minutes), 0)

    def timeout_minutes(
        self, parts: Sequence[int], lap_minutes: float, run_minutes: float, day_minutes: float
    ) -> int:
        """The timeout of the first of these runs of so many laps, if all of them fit the caps.

        It is twice the estimate, or as much less as keeps even a run that hangs within the caps.
        """
        left, cap, used = min(
            (self.minutes_per_run - run_minutes, "minutes_per_run", run_minutes),
            (self.minutes_per_day - day_minutes, "minutes_per_day", day_minutes),
        )
        needed = needed_minutes(parts, lap_minutes)
        if needed > left:
            raise OverBudgetError(
                f"Nothing was scheduled: {sum(parts)} laps need up to {needed} device minutes, and "
                f"{used:.0f} of the {getattr(self, cap):g} in budget.{cap} are used or booked. "
                "Raise it in the pool's file, or ask for fewer jobs or laps."
            )
        generous = 2 * _least_timeout(parts[0], lap_minutes) - SETUP_MINUTES
        return min(generous, MOST_TIMEOUT_MINUTES, math.floor(left) - SETUP_MINUTES)


def split(apps: Sequence[str], lap_minutes: float, round_laps: int = 1) -> list[int]:
    """How many laps each run carries, given the app that each lap needs.

    A run has one app, and ends between rounds, so that the laps of a pair share a phone.
    """
    most = math.floor(_ROOM_MINUTES / lap_minutes)
    most = most // round_laps * round_laps or most
    parts: list[int] = []
    for at, app in enumerate(apps):
        if at and app == apps[at - 1] and parts[-1] < most:
            parts[-1] += 1
        else:
            parts.append(1)
    return parts


def expected_minutes(parts: Sequence[int], lap_minutes: float) -> float:
    return len(parts) * SETUP_MINUTES + sum(parts) * lap_minutes


def needed_minutes(parts: Sequence[int], lap_minutes: float) -> int:
    """The least that the caps must have left for these runs."""
    return sum(_least_timeout(laps, lap_minutes) + SETUP_MINUTES for laps in parts)


def _least_timeout(laps: int, lap_minutes: float) -> int:
    return max(math.ceil(expected_minutes([laps], lap_minutes)), LEAST_TIMEOUT_MINUTES)
