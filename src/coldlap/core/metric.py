"""The metrics that coldlap measures, the unit and direction of any metric, and an estimate."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from coldlap.core.base import Record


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

OF_LANGUAGE_MODELS = (
    "prefill_tokens_per_s",
    "decode_tokens_per_s",
    "tokens_per_s",
    "first_token_ms",
)

TAILS = {"p90_ms": 0.9, "p99_ms": 0.99}
"""The share of a lap's iterations that are at least as fast as each."""


def samples_needed(metric: str | None) -> int:
    """How many a lap must have to give this metric: for a tail, two that lie beyond it."""
    return round(2 / (1 - TAILS[metric])) if metric in TAILS else 1


HIGHER, LOWER = " (higher is better)", " (lower is better)"


class MetricUnit(NamedTuple):
    symbol: str
    suffix: Literal["ms", "mb", "tokens_per_s", "per_s", "percent"]
    """How a name ends once its values are in the usual unit of their kind."""
    factor: float = 1
    """What brings a value to that unit."""


_UNITS = {
    spelling: unit
    for unit, spellings in {
        MetricUnit("ns", "ms", 1e-6): "ns nsec nanos nanoseconds",
        MetricUnit("µs", "ms", 1e-3): "us μs usec micros microseconds",
        MetricUnit("ms", "ms"): "ms msec millis milliseconds",
        MetricUnit("s", "ms", 1e3): "s sec secs seconds",
        MetricUnit("min", "ms", 6e4): "mins minutes",
        MetricUnit("bytes", "mb", 1e-6): "bytes",
        MetricUnit("kB", "mb", 1e-3): "kb",
        MetricUnit("KiB", "mb", 2**10 / 1e6): "kib",
        MetricUnit("MB", "mb"): "mb",
        MetricUnit("MiB", "mb", 2**20 / 1e6): "mib",
        MetricUnit("GB", "mb", 1e3): "gb",
        MetricUnit("GiB", "mb", 2**30 / 1e6): "gib",
        MetricUnit("tokens/s", "tokens_per_s"): "t/s tok/s toks/s token/s tokens/s tps",
        MetricUnit("/s", "per_s"): "/s fps qps rps ips it/s ops/s img/s images/s samples/s",
        MetricUnit("%", "percent"): "% percent pct",
    }.items()
    for spelling in spellings.split()
}
_WORD = re.compile(r"[A-Z]?[a-zµμ]+(?![a-z]*B\b)|[^\W\d_]+|\d+|%")
_PER_SECOND = re.compile(r"([a-zµμ]*)[\s_]*(?:/|per)[\s_]*(?:s|sec|second)(?![a-z])")
_PER_THING = re.compile(r"(?:/|[\s_]per[\s_])[\s_]*[a-z]+[\W_]*$")
_MORE_IS_BETTER = re.compile(
    r"(?<![a-z])(throughput|bandwidth|speed ?up|speed|score|accuracy|acc|top ?[15]|f ?1|recall|auc"
    r"|m ?ap|m? ?io ?u|bleu|psnr|sqnr|ssim|cosine|ops|[gt]flops|tops)(?![a-z])"
)


def unit_called(symbol: str) -> MetricUnit | None:
    """The unit that stands beside a number, as in `3 ms` or `40 tok/s`."""
    # Only beside a number does `min` mean minutes, and not the minimum.
    spelling = re.sub(r"/(sec|second)$", "/s", symbol.casefold())
    return _UNITS.get("mins" if spelling == "min" else spelling)


@lru_cache(maxsize=4096)
def unit_in(name: str) -> MetricUnit | None:
    """The unit that a name states, as in `Latency (ms)`, `timeNs` or `ms_per_token`."""
    name = name.removesuffix(HIGHER).removesuffix(LOWER)
    if rate := _PER_SECOND.search(name.lower()):
        return _UNITS["t/s" if rate[1] in ("t", "tok", "toks", "token", "tokens") else "/s"]
    words = [word.casefold() for word in _WORD.findall(name)]
    if per := _PER_THING.search(name.lower()):
        words += [word.casefold() for word in _WORD.findall(name[: per.start()])[-1:]]
    # In the middle of a name, a lone letter or `us` is too often something else.
    inside = [word for word in words if word in ("ms", "ns", "mb", "mib", "fps", "tps", "qps")]
    return next((_UNITS[word] for word in (*words[-1:], *inside) if word in _UNITS), None)


@lru_cache(maxsize=4096)
def metric_of(name: str) -> Metric:
    """Lower is better unless the name says otherwise. The unit is empty if it states none."""
    if name in METRICS:
        return METRICS[name]
    unit, words = unit_in(name), " ".join(_WORD.findall(name)).lower()
    if stated := re.search(r"(higher|lower) is better", words):
        higher = stated[1] == "higher"
    elif unit and unit.suffix != "percent":
        higher = unit.suffix.endswith("per_s") or bool(re.search("throughput|bandwidth", words))
    else:
        higher = bool(_MORE_IS_BETTER.search(words)) and not re.search(
            "latency|time|loss|num", words
        )
    return Metric(name, unit.symbol if unit else "", higher)
