"""What traced laps say about each operator. Intervals are over laps."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import median, median_low
from typing import Any, TypeVar

from coldlap.core.comparison import MARGIN, Growth
from coldlap.core.profile import Instance, Operator, OperatorChange, Place, Traced
from coldlap.stats.interval import estimate
from coldlap.verdicts.differs import verdict_of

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
