"""The metrics that coldlap measures, and an estimate of one."""

from collections.abc import Collection
from typing import NamedTuple

from coldlap.core.base import Record
from coldlap.core.errors import unknown


class Estimate(Record):
    """A median over laps with its 95 % interval, which is None where it cannot be known."""

    median: float
    low: float | None = None
    high: float | None = None

    @property
    def half_width(self) -> float | None:
        """Half the interval's width as a share of the median."""
        if self.low is None or self.high is None or not self.median:
            return None
        return (self.high - self.low) / 2 / abs(self.median)


class Metric(NamedTuple):
    label: str
    unit: str
    higher_is_better: bool = False


METRICS = {
    "latency_ms": Metric("latency", "ms"),
    "p90_ms": Metric("p90", "ms"),
    "p99_ms": Metric("p99", "ms"),
    "first_inference_ms": Metric("first inference", "ms"),
    "load_ms": Metric("load", "ms"),
    "peak_memory_mb": Metric("peak memory", "MB"),
    "size_mb": Metric("size", "MB"),
    "prefill_tokens_per_s": Metric("prefill", "tokens/s", higher_is_better=True),
    "decode_tokens_per_s": Metric("decode", "tokens/s", higher_is_better=True),
    "tokens_per_s": Metric("prefill and decode", "tokens/s", higher_is_better=True),
    "first_token_ms": Metric("first token", "ms"),
}

TAILS = {"p90_ms": 0.9, "p99_ms": 0.99}
"""The share of a lap's iterations that are at least as fast as each."""


def samples_needed(metric: str | None) -> int:
    """How many a lap must have to give this metric: for a tail, two that lie beyond it."""
    return round(2 / (1 - TAILS[metric])) if metric in TAILS else 1


def require_metric(name: str | None, also: Collection[str] = ()) -> None:
    if name and name not in (*METRICS, *also):
        raise unknown("metric", name, (*METRICS, *also))
