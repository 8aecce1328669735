"""The one rule for whether two things differ, and the ratios of laps and results."""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import geometric_mean

import numpy as np

from coldlap.core.base import Record
from coldlap.core.comparison import (
    Pair,
    Ratio,
    StoppingRule,
    Verdict,
    higher_is_better,
    key_metrics,
)
from coldlap.core.errors import InputError, unknown
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.core.result import Point, Result
from coldlap.judge.intervals import estimate, rank_when_fixed, rank_when_sequential

_MOST_PAIRS = 4096


class MetricRatio(Record):
    """One metric over another across many results, as a sweep of kernels is summed up."""

    ratio: str
    geomean: float
    lower: int
    """In how many results the first metric is below the second."""
    n: int
    left_out: int
    """Results that have both metrics, but are not trusted or hold a value that is not above 0."""

    @property
    def in_words(self) -> str:
        rest = f" {self.left_out} untrusted or not above 0 were left out." if self.left_out else ""
        return (
            f"{self.ratio}: geometric mean {self.geomean:.4f}, "
            f"below 1 in {self.lower} of {self.n} results.{rest}"
        )


def verdict_of(
    metric: str, ratio: float, low: float | None, high: float | None, margin: float
) -> Verdict:
    """Judges B over A by its interval. Without an interval nothing is sure."""
    if low is None or high is None:
        return "unsure"
    if low >= 1 - margin and high <= 1 + margin:
        return "same"
    if (low > 1 or high < 1) and abs(ratio - 1) > margin:
        return "slower" if (ratio > 1) != higher_is_better(metric) else "faster"
    return "unsure"


def unpaired(metric: str, a: Estimate, b: Estimate, margin: float) -> Ratio:
    """Returns B over A from two estimates above 0 that were not measured in pairs.

    The interval goes from end to end, which is wider than 95 %, since such results also drift.
    """
    ratio, low, high = b.median / a.median, None, None
    if a.low and a.high and b.low and b.high:
        low, high = b.low / a.high, b.high / a.low
    verdict = verdict_of(metric, ratio, low, high, margin)
    return Ratio(metric=metric, ratio=ratio, low=low, high=high, verdict=verdict, pairs=0, a=a, b=b)


def pairs_of(laps: Iterable[Lap], a: int = 0, b: int = 1) -> list[Pair]:
    """Returns a pair for each round with both sides. A lap's last try replaces the others."""
    latest = {(lap.round, lap.side): lap for lap in laps}
    rounds = sorted(at for at, side in latest if side == a and (at, b) in latest)
    return [_pair(latest[at, a], latest[at, b]) for at in rounds]


def ratio_over(
    metric: str, ratios: Sequence[float], margin: float, *, fixed: bool = False
) -> Ratio:
    """Judges the pairs so far. `fixed` says that their number did not depend on their values."""
    ordered, n = sorted(ratios), len(ratios)
    ratio = sqrt(ordered[(n - 1) // 2] * ordered[n // 2])
    k = rank_when_fixed(n) if fixed else rank_when_sequential(n)
    low, high = (ordered[k - 1], ordered[-k]) if k else (None, None)
    verdict = verdict_of(metric, ratio, low, high, margin)
    return Ratio(metric=metric, ratio=ratio, low=low, high=high, verdict=verdict, pairs=n)


def pairs_needed(ratios: Sequence[float], margin: float, *, fixed: bool = False) -> int | None:
    """Returns how many pairs in all would give a verdict if they were spread like these.

    None when no sane number would, because the ratio sits on the margin itself.
    """
    n = len(ratios) + 1
    while n < _MOST_PAIRS:
        if k := rank_when_fixed(n) if fixed else rank_when_sequential(n):
            low, ratio, high = np.quantile(ratios, [k / (n + 1), 0.5, 1 - k / (n + 1)])
            if verdict_of("", ratio, low, high, margin) != "unsure":
                return n
        n += max(1, n // 10)
    return None


def deciding(pairs: Sequence[Pair], rule: StoppingRule) -> tuple[str, ...]:
    """Returns the metrics whose verdicts a comparison waits for."""
    metrics = dict.fromkeys(name for pair in pairs if not pair.marks for name in pair.ratios)
    if rule.metric and metrics and rule.metric not in metrics:
        raise unknown("metric", rule.metric, metrics)
    return (rule.metric,) if rule.metric else key_metrics(metrics)


def is_decided(pairs: Sequence[Pair], rule: StoppingRule) -> bool:
    ratios = (
        [pair.ratios[name] for pair in _having(pairs, name)] for name in deciding(pairs, rule)
    )
    verdicts = [each and ratio_over("", each, rule.margin).verdict for each in ratios]
    return bool(verdicts) and all(verdicts) and "unsure" not in verdicts


def all_ratios(pairs: Sequence[Pair], rule: StoppingRule, spent_s: float) -> tuple[Ratio, ...]:
    """Judges every metric. With `rule.pairs` there was a single look, so intervals narrow."""
    fixed, found = rule.pairs is not None, []
    for metric in dict.fromkeys(name for pair in pairs if not pair.marks for name in pair.ratios):
        having = _having(pairs, metric)
        ratios = [pair.ratios[metric] for pair in having]
        ratio = ratio_over(metric, ratios, rule.margin, fixed=fixed).but(
            a=estimate([pair.a[metric] for pair in having]),
            b=estimate([pair.b[metric] for pair in having]),
        )
        if ratio.verdict == "unsure" and (total := pairs_needed(ratios, rule.margin, fixed=fixed)):
            more = total - len(ratios)
            ratio = ratio.but(more_pairs=more, more_s=round(more * spent_s / len(ratios), 1))
        found.append(ratio)
    return tuple(found)


def metric_ratio(results: Iterable[Result | Point], ratio: str) -> MetricRatio:
    """Sums up `METRIC/METRIC`, written in any letter case, over these results."""
    rows = [
        (result.trusted, {name.casefold(): each.median for name, each in result.metrics.items()})
        for result in results
    ]
    top, bottom = _split(ratio, {name for _, figures in rows for name in figures})
    both = [(trusted, f[top], f[bottom]) for trusted, f in rows if top in f and bottom in f]
    ratios = [a / b for trusted, a, b in both if trusted and a > 0 and b > 0]
    if not ratios:
        raise InputError(
            f"No trusted result has both {top} and {bottom} above 0. Widen the filters."
        )
    return MetricRatio(
        ratio=f"{top}/{bottom}",
        geomean=geometric_mean(ratios),
        lower=sum(each < 1 for each in ratios),
        n=len(ratios),
        left_out=len(both) - len(ratios),
    )


def _having(pairs: Sequence[Pair], metric: str) -> list[Pair]:
    return [pair for pair in pairs if not pair.marks and metric in pair.ratios]


def _pair(first: Lap, second: Lap) -> Pair:
    a, b = first.figures, second.figures
    ratios = {name: b[name] / a[name] for name in a if min(a[name], b.get(name, 0)) > 0}
    return Pair(a=a, b=b, ratios=ratios, marks=(*first.marks, *second.marks))


def _split(ratio: str, known: set[str]) -> tuple[str, str]:
    """A metric's own name may hold a slash, as `tokens/s` does."""
    text = ratio.casefold()
    ways = [(text[:at].strip(), text[at + 1 :].strip()) for at, c in enumerate(text) if c == "/"]
    if not any(map(all, ways)):
        raise InputError(f"--ratio {ratio!r} must name two metrics, like load_ms/latency_ms.")
    best = max(ways, key=lambda way: sum(name in known for name in way))
    for name in best:
        if name not in known:
            raise unknown("metric", name, known)
    return best
