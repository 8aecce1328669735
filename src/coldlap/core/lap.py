"""A lap: one fresh process, with its raw samples and the conditions around it."""

from datetime import datetime
from statistics import median

from pydantic import Field

from coldlap.core.base import Record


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
    load_average: float | None = None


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
    outputs: bytes | None = Field(None, exclude=True, repr=False)
    etdump: bytes | None = Field(None, exclude=True, repr=False)
    """What the workload asked for besides times. Neither is stored."""

    @property
    def figures(self) -> dict[str, float]:
        """The one number that this lap gives each metric."""
        return {"latency_ms": median(self.samples_ms), **self.values}
