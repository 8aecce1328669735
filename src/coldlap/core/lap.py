"""A lap: one fresh process, with its raw samples and the conditions around it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import repeat
from statistics import median
from typing import Annotated, NamedTuple

from pydantic import Field

from coldlap.core.base import Record
from coldlap.core.metric import TAILS, samples_needed


@dataclass(frozen=True)
class Condition:
    """How a field of `Conditions` is shown, compared and blamed."""

    label: str
    unit: str = ""
    notable: float = 0
    """The least gap between two readings that counts, since readings never repeat exactly."""
    slows: str = ""
    """For a state that slows a device: the mark of a lap that met it, with the next step."""


_SAVER = Condition("Battery Saver", slows="Battery Saver is on. Switch it off")
_VOLTAGE = Condition("low voltage", slows="the supply's voltage is low. Use a stronger supply")
_FIRMWARE = Condition("firmware limit", slows="the firmware lowered the clock. Cool the board")


class Conditions(Record):
    """A device at one moment. What could not be read is None, never 0.

    A new condition is one field here, and the code that reads it.
    """

    skin_c: Annotated[float | None, Condition("skin", "°C", 2)] = None
    battery_c: Annotated[float | None, Condition("battery", "°C", 2)] = None
    cpu_c: Annotated[float | None, Condition("CPU", "°C", 5)] = None
    skin_in_doubt: Annotated[bool | None, Condition("skin sensor in doubt")] = None
    """Whether the battery is so much warmer than the skin that the skin's sensor must be wrong."""
    thermal_status: Annotated[int | None, Condition("thermal status", "", 0.5)] = None
    battery_percent: Annotated[float | None, Condition("charge", "%", 20)] = None
    charging: Annotated[bool | None, Condition("charging")] = None
    screen_on: Annotated[bool | None, Condition("screen on")] = None
    battery_saver: Annotated[bool | None, _SAVER] = None
    low_voltage: Annotated[bool | None, _VOLTAGE] = None
    firmware_limit: Annotated[bool | None, _FIRMWARE] = None
    ceilings_percent: Annotated[dict[str, float], Condition("ceiling", "%", 5)] = {}
    """The highest frequency that each cluster is allowed, as a share of the highest that it has."""
    clocks_khz: dict[str, int] = {}
    bus_clocks: dict[str, int] = {}
    """Of memory and caches, each in the unit that its driver uses."""
    load_average: Annotated[float | None, Condition("load average", "", 0.5)] = None

    @property
    def readings(self) -> Iterator["ConditionRead"]:
        """Each condition that was read. One that is read for each cluster comes once for each."""
        for name, about in CONDITIONS.items():
            if isinstance(value := getattr(self, name), dict):
                for part, own in value.items():
                    label = f"{part} {about.label}"
                    yield ConditionRead(label, replace(about, label=label), own)
            elif value is not None:
                yield ConditionRead(name, about, value)

    @property
    def causes(self) -> list[str]:
        """The states in it that slow a device."""
        return [about.slows for _, about, value in self.readings if about.slows and value]


class ConditionRead(NamedTuple):
    name: str
    about: Condition
    value: float | bool

    @property
    def in_words(self) -> str:
        if isinstance(self.value, bool):
            return "yes" if self.value else "no"
        return f"{self.value:.4g} {self.about.unit}".strip()


CONDITIONS = {
    name: about
    for name, field in Conditions.model_fields.items()
    for about in field.metadata
    if isinstance(about, Condition)
}


SEVERE = 3
"""Android's thermal status at which a lap that works without rest is stopped."""


class Window(Record):
    """A stretch of a lap that works without rest."""

    end_s: float
    rate: float
    """Inferences a second, or for a language model the tokens that it decodes in a second."""
    celsius: float | None = None
    thermal_status: int = 0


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
    windows: tuple[Window, ...] = ()
    """Of a lap that works without rest. Each sample is then the mean over one of these."""
    values: dict[str, float] = {}
    """This lap's figure for each metric besides latency, such as `load_ms`."""
    before: Conditions = Conditions()
    after: Conditions = Conditions()
    waited_s: float = 0
    """How long the device cooled before this lap."""
    other_cores: float | None = None
    """How many cores other processes kept busy meanwhile."""
    check_ms: dict[str, float] = {}
    """The time of the runner's fixed workload, by what it is and the kind of core that it ran on.
    It is the slower of two times, one before the timed iterations and one after."""
    slowdown: float | None = None
    """That time over the device's usual one. None while the usual one is not known."""
    queued_share: float | None = None
    """The share of the timed work for which the lap waited for a core that another process had."""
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

    @property
    def states(self) -> list[str]:
        """The states that held before or after it, such as "screen on", and any lowered ceiling."""
        readings = [*self.before.readings, *self.after.readings]
        held = (each.about.label for each in readings if each.value is True)
        ceilings = self.after.ceilings_percent.items()
        lowered = (f"{name} ceiling {percent:.0f} %" for name, percent in ceilings if percent < 100)
        return [*dict.fromkeys(held), *lowered]


def set_aside(laps: Iterable[Lap], origin: str) -> list[Lap]:
    """Laps of another lease are kept, but never mixed into the figures."""
    return [lap if lap.marks else lap.but(marks=(f"from {origin}",)) for lap in laps]


def conditions_in(laps: Iterable[Lap]) -> dict[str, str]:
    """What each condition read around these laps, as one value or as a range."""
    found: dict[str, list[ConditionRead]] = {}
    for each in (r for lap in laps for c in (lap.before, lap.after) for r in c.readings):
        found.setdefault(each.about.label, []).append(each)
    ordered = {label: sorted(own, key=lambda each: each.value) for label, own in found.items()}
    return {
        label: " to ".join(dict.fromkeys((own[0].in_words, own[-1].in_words)))
        for label, own in ordered.items()
    }


def _quantile(ordered: Sequence[float], share: float) -> float:
    """As likely above the true quantile as below it (Hyndman and Fan's type 8).

    So the interval of the laps' median holds the true one, however few samples a lap has.
    """
    below, part = divmod((len(ordered) + 1 / 3) * share - 2 / 3, 1)
    return ordered[int(below)] * (1 - part) + ordered[int(below) + 1] * part
