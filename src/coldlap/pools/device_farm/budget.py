"""Device minutes: the estimate, the split into runs, and the caps. Pure."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field, NonNegativeFloat, PositiveFloat

from coldlap.core.base import Spec
from coldlap.core.errors import LastingError

SETUP_MINUTES = 3
"""What Device Farm adds to each run, even beyond its timeout."""
LEAST_TIMEOUT_MINUTES, MOST_TIMEOUT_MINUTES = 5, 150
_ROOM_MINUTES = MOST_TIMEOUT_MINUTES - SETUP_MINUTES


class OverBudgetError(LastingError):
    """A run was not scheduled, because it could pass a cap."""


class Budget(Spec):
    minutes_per_run: NonNegativeFloat = 120
    """The cap for all the jobs of one coldlap run on this pool, or for one comparison."""
    minutes_per_day: NonNegativeFloat = 240
    """The cap for this pool from midnight UTC, across all machines that share the store."""
    lap_minutes: PositiveFloat = Field(1.5, le=_ROOM_MINUTES)
    """What a lap is expected to take, cooling included."""
    language_lap_minutes: PositiveFloat = Field(3, le=_ROOM_MINUTES)
    """The same for a language model."""
    usd_per_minute: NonNegativeFloat = 0.17
    """The price, which is used only for estimates."""

    def minutes_a_lap(self, *, language: bool) -> float:
        return self.language_lap_minutes if language else self.lap_minutes


class Cap(NamedTuple):
    setting: str
    minutes: float
    used_minutes: float

    @property
    def left_minutes(self) -> float:
        return max(self.minutes - self.used_minutes, 0)


def tightest(caps: Sequence[Cap]) -> Cap:
    return min(caps, key=lambda cap: cap.left_minutes)


def timeout_within(caps: Sequence[Cap], parts: Sequence[int], lap_minutes: float) -> int:
    """The timeout of the first of these runs of so many laps, if all of them fit the caps.

    It is twice the estimate, or as much less as keeps even a run that hangs within the caps.
    """
    cap, needed = tightest(caps), needed_minutes(parts, lap_minutes)
    if needed > cap.left_minutes:
        raise OverBudgetError(
            f"Nothing was scheduled: {sum(parts)} laps need up to {needed} device minutes, and "
            f"{cap.used_minutes:.0f} of the {cap.minutes:g} in {cap.setting} are used or booked. "
            "Raise that cap, or ask for fewer jobs or laps."
        )
    generous = 2 * _least_timeout(parts[0], lap_minutes) - SETUP_MINUTES
    return min(generous, MOST_TIMEOUT_MINUTES, math.floor(cap.left_minutes) - SETUP_MINUTES)


def split(laps: int, lap_minutes: float, round_laps: int = 1) -> list[int]:
    """How many laps each run carries. It ends between rounds, so that a pair shares a phone."""
    most = math.floor(_ROOM_MINUTES / lap_minutes)
    if most < round_laps:
        raise OverBudgetError(
            f"Nothing was scheduled: {round_laps} laps that have to share a phone do not fit in "
            f"one run of {MOST_TIMEOUT_MINUTES} minutes. Compare fewer programs at once."
        )
    most -= most % round_laps
    return [min(most, laps - first) for first in range(0, laps, most)]


def expected_minutes(parts: Sequence[int], lap_minutes: float) -> float:
    return len(parts) * SETUP_MINUTES + sum(parts) * lap_minutes


def needed_minutes(parts: Sequence[int], lap_minutes: float) -> int:
    """The least that the caps must have left for these runs."""
    return sum(_least_timeout(laps, lap_minutes) + SETUP_MINUTES for laps in parts)


def _least_timeout(laps: int, lap_minutes: float) -> int:
    return max(math.ceil(expected_minutes([laps], lap_minutes)), LEAST_TIMEOUT_MINUTES)
