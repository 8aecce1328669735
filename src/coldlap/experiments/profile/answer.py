"""A profile, and how traced laps become one. Intervals are over laps."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import median, median_low
from typing import Any, TypeVar

from coldlap.core.answer import Answer
from coldlap.core.base import Record
from coldlap.core.comparison import MARGIN, Growth, Verdict
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device
from coldlap.core.words import counted, figure, with_interval
from coldlap.judge.intervals import estimate
from coldlap.judge.ratios import verdict_of
from coldlap.runners.etdump import Place, Traced

AGREES_WITHIN = 0.1


class Operator(Record):
    """One kind of operator. Its time is that of all its calls in one iteration."""

    name: str
    delegated: bool
    calls: int
    ms: float
    """The median over laps, with its 95 % interval."""
    low: float | None = None
    high: float | None = None
    share: float
    """Of the time of all operators."""

    @property
    def time(self) -> Estimate:
        return Estimate(median=self.ms, low=self.low, high=self.high)


class Instance(Operator):
    """One operator at one place in the program."""

    instruction: int
    """Its place in the method. The operators inside one delegate call share it."""
    module: str | None = None
    """Such as `features.3.block`. Known only where coldlap exported the program."""


class Breakdown(Record):
    """The profile of one side."""

    label: str
    program_sha256: str
    method: str = "forward"
    latency_ms: Estimate
    """Of laps that were not traced."""
    total_ms: float
    """The sum over all operators."""
    operators: tuple[Operator, ...]
    """Slowest first."""
    instances: tuple[Instance, ...]
    """In the order in which they run."""
    delegate_calls: int
    between_delegates_ms: float
    """All time between the end of one delegate call and the start of the next."""

    @property
    def not_delegated(self) -> list[Operator]:
        return [each for each in self.operators if not each.delegated]

    @property
    def remarks(self) -> list[str]:
        return [self._about_the_sum(), self._about_delegates()]

    def _about_the_sum(self) -> str:
        off = self.total_ms / self.latency_ms.median - 1
        sentence = (
            f"The operators sum to {figure(self.total_ms)} ms, which is {abs(off) * 100:.0f} % "
            f"{'more' if off > 0 else 'less'} than the unprofiled latency of "
            f"{with_interval(self.latency_ms, 'ms')}."
        )
        if abs(off) <= AGREES_WITHIN:
            return sentence
        return (
            f"{sentence} Tracing costs time and misses the work between operators, and a busy "
            "device shifts both figures. Go by the shares, or try again with more --laps."
        )

    def _about_delegates(self) -> str:
        if not self.delegate_calls:
            return "Nothing is delegated. A config with a back end, such as XNNPACK, may be faster."
        calls = f"It makes {counted(self.delegate_calls, 'delegate call')}"
        if self.delegate_calls > 1:
            calls += f", with {figure(self.between_delegates_ms)} ms between them"
        left = self.not_delegated
        if not left:
            return f"{calls}. Every operator is delegated."
        names = ", ".join(each.name for each in left)
        return (
            f"{calls}. Not delegated, {sum(each.share for each in left):.0%} of the time: {names}."
        )


class OperatorChange(Record):
    """One kind of operator on two sides. An operator that a side lacks takes 0 ms there."""

    name: str
    delegated: bool
    a_ms: float
    b_ms: float
    ms: float
    """B less A: the median over rounds, with its 95 % interval."""
    low: float | None = None
    high: float | None = None
    verdict: Verdict
    """What this operator alone does to the whole of A's time, by the rule of `compare`."""


class Profile(Breakdown, Answer):
    """That of the first side, with the second where there is one."""

    experiment = "profile"

    pool: str
    device: Device
    laps: int
    """How many traced laps each side had."""
    b: Breakdown | None = None
    changes: tuple[OperatorChange, ...] = ()
    """What grew most comes first, and what shrank most last."""
    notes: tuple[str, ...] = ()

    @property
    def sides(self) -> list[Breakdown]:
        return [self, *filter(None, [self.b])]

    @property
    def title(self) -> str:
        labels = f"B: {self.b.label} against A: {self.label}" if self.b else self.label
        return f"{labels} on {self.pool}{' (simulated)' * self.device.simulated}"


NAMED = 3
LEAST_SHARE = 0.1
"""Of all the growth. Anything less is as likely noise."""

K = TypeVar("K", bound=Hashable)
Kind = tuple[str, bool]


def typical(iterations: Sequence[Traced]) -> Traced:
    """A lap's median iteration, operator by operator, so that an interruption counts for none."""
    places = dict.fromkeys(place for each in iterations for place in each.ms)
    return Traced(
        ms={place: median(each.ms.get(place, 0) for each in iterations) for place in places},
        calls={place: max(each.calls.get(place, 0) for each in iterations) for place in places},
        delegate_calls=median_low(each.delegate_calls for each in iterations),
        between_delegates_ms=median(each.between_delegates_ms for each in iterations),
    )


def by_kind(laps: Sequence[Traced]) -> list[Operator]:
    found = _figures(laps, _kind)
    operators = (Operator(name=name, delegated=at, **each) for (name, at), each in found.items())
    return sorted(operators, key=lambda each: -each.ms)


def by_instance(laps: Sequence[Traced], modules: Mapping[Place, str]) -> list[Instance]:
    return [
        Instance(
            name=f"{place.name} #{place.number}" if place.number else place.name,
            delegated=place.delegated,
            instruction=place.instruction,
            module=modules.get(place),
            **figures,
        )
        for place, figures in _figures(laps, lambda place: place).items()
    ]


def changes_between(a: Sequence[Traced], b: Sequence[Traced]) -> list[OperatorChange]:
    """From the two sides' laps of the same rounds, so that what hit both cancels out."""
    a_laps, b_laps = ([_summed(lap.ms, _kind) for lap in side] for side in (a, b))
    total_ms = median(sum(lap.values()) for lap in a_laps) or 1
    changes = []
    for kind in dict.fromkeys(kind for lap in (*a_laps, *b_laps) for kind in lap):
        a_ms, b_ms = ([lap.get(kind, 0) for lap in side] for side in (a_laps, b_laps))
        change = estimate([after - before for before, after in zip(a_ms, b_ms, strict=True)])
        low, high = (None if ms is None else 1 + ms / total_ms for ms in (change.low, change.high))
        changes.append(
            OperatorChange(
                name=kind[0],
                delegated=kind[1],
                a_ms=median(a_ms),
                b_ms=median(b_ms),
                ms=change.median,
                low=change.low,
                high=change.high,
                verdict=verdict_of("latency_ms", 1 + change.median / total_ms, low, high, MARGIN),
            )
        )
    return sorted(changes, key=lambda each: -each.ms)


def grown_most(changes: Sequence[OperatorChange]) -> tuple[Growth, ...]:
    grown = sorted((each for each in changes if each.ms > 0), key=lambda each: -each.ms)
    return tuple(
        Growth(operator=each.name, a_ms=each.a_ms, b_ms=each.b_ms)
        for each in grown[:NAMED]
        if each.ms >= LEAST_SHARE * sum(other.ms for other in grown)
    )


def _kind(place: Place) -> Kind:
    return place.name, place.delegated


def _summed(values: Mapping[Place, float], key: Callable[[Place], K]) -> dict[K, float]:
    sums: dict[K, float] = defaultdict(float)
    for place, value in values.items():
        sums[key(place)] += value
    return sums


def _figures(laps: Sequence[Traced], key: Callable[[Place], K]) -> dict[K, dict[str, Any]]:
    times = [_summed(lap.ms, key) for lap in laps]
    calls = [_summed(lap.calls, key) for lap in laps]
    keys = dict.fromkeys(each for lap in times for each in lap)
    estimates = {each: estimate([lap.get(each, 0) for lap in times]) for each in keys}
    total_ms = sum(each.median for each in estimates.values()) or 1
    return {
        each: {
            "calls": int(max(lap.get(each, 0) for lap in calls)),
            "ms": time.median,
            "low": time.low and max(time.low, 0),
            "high": time.high,
            "share": time.median / total_ms,
        }
        for each, time in estimates.items()
    }
