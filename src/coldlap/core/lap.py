"""A lap: one fresh process, with its raw samples and the conditions around it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import repeat
from statistics import median
from typing import NamedTuple

from pydantic import Field

from coldlap.core.base import Record
from coldlap.core.metric import TAILS, samples_needed


class Conditions(Record):
    """A device at one moment. What could not be read is None, never 0."""

    skin_c: float | None = None
    battery_c: float | None = None
    cpu_c: float | None = None
    thermal_status: int | None = None
    battery_percent: float | None = None
    charging: bool | None = None
    screen_on: bool | None = None
    clocks_khz: dict[str, int] = {}
    bus_clocks: dict[str, int] = {}
    """Of memory and caches, each in the unit that its driver uses."""
    load_average: float | None = None


class Condition(NamedTuple):
    label: str
    unit: str
    notable: float
    """The least gap between two readings that counts, since readings never repeat exactly."""


CONDITIONS = {
    "skin_c": Condition("skin", "°C", 2),
    "battery_c": Condition("battery", "°C", 2),
    "cpu_c": Condition("CPU", "°C", 5),
    "thermal_status": Condition("thermal status", "", 0.5),
    "battery_percent": Condition("charge", "%", 20),
    "load_average": Condition("load average", "", 0.5),
}
"""The fields of `Conditions` that are one number each, for whatever shows or compares them."""


class Lap(Record):
    started_at: datetime
    duration_s: float
    samples_ms: tuple[float, ...] = Field(min_length=1)
    """Each timed iteration. For a language model, each whole generation."""
    pruned_samples: int | None = None
    """How many there were, once they have been pruned to their median."""
    warmup_ms: tuple[float, ...] = ()
    queued_ms: tuple[float, ...] = ()
    """In turns: how long each sample waited for a core that another process had."""
    values: dict[str, float] = {}
    """This lap's figure for each metric besides latency, such as `load_ms`."""
    before: Conditions = Conditions()
    after: Conditions = Conditions()
    waited_s: float = 0
    """How long the device cooled before this lap."""
    other_cores: float | None = None
    """How many cores other processes kept busy meanwhile."""
    marks: tuple[str, ...] = ()
    """Why this lap cannot be believed. A marked lap is kept, and run again."""
    notes: tuple[str, ...] = ()
    """What a reader should know, though it does not spoil the lap."""
    slot: int = 0
    """Which entry of the batch this lap answers."""
    side: int = 0
    round: int = 0
    """Which of the measured workloads it ran. Laps of one round are held against each other."""
    outputs: bytes | None = Field(None, exclude=True, repr=False)
    etdump: bytes | None = Field(None, exclude=True, repr=False)
    """What the workload asked for besides times. Neither is stored."""

    @cached_property
    def figures(self) -> dict[str, float]:
        """The one number that this lap gives each metric. Every estimate starts from these."""
        waits = self.queued_ms or repeat(0)
        samples = sorted(ms - waited for ms, waited in zip(self.samples_ms, waits, strict=False))
        tails = {
            name: _quantile(samples, share)
            for name, share in TAILS.items()
            if len(samples) >= samples_needed(name)
        }
        return {"latency_ms": median(samples), **tails, **self.values}


def set_aside(laps: Iterable[Lap], origin: str) -> list[Lap]:
    """Laps of another lease are kept, but never mixed into the figures."""
    return [lap if lap.marks else lap.but(marks=(f"from {origin}",)) for lap in laps]


def _quantile(ordered: Sequence[float], share: float) -> float:
    """As likely above the true quantile as below it (Hyndman and Fan's type 8).

    So the interval of the laps' median holds the true one, however few samples a lap has.
    """
    below, part = divmod((len(ordered) + 1 / 3) * share - 2 / 3, 1)
    return ordered[int(below)] * (1 - part) + ordered[int(below) + 1] * part
