"""The one rule for whether two things differ."""

from coldlap.core.comparison import Ratio, Verdict, higher_is_better
from coldlap.core.metric import Estimate


def verdict_of(
    metric: str, ratio: float, low: float | None, high: float | None, margin: float
) -> Verdict:
    """For B over A with its interval. Without an interval nothing is sure."""
    if low is None or high is None:
        return "unsure"
    if low >= 1 - margin and high <= 1 + margin:
        return "same"
    if (low > 1 or high < 1) and abs(ratio - 1) > margin:
        return "slower" if (ratio > 1) != higher_is_better(metric) else "faster"
    return "unsure"


def unpaired(metric: str, a: Estimate, b: Estimate, margin: float) -> Ratio:
    """B over A from two estimates above 0 that were not measured in pairs.

    The interval goes from end to end, which is wider than 95 %, since such results also drift.
    """
    ratio, low, high = b.median / a.median, None, None
    if a.low and a.high and b.low and b.high:
        low, high = b.low / a.high, b.high / a.low
    verdict = verdict_of(metric, ratio, low, high, margin)
    return Ratio(metric=metric, ratio=ratio, low=low, high=high, verdict=verdict, pairs=0, a=a, b=b)
