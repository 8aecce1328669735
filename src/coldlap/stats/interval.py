"""A median over laps, with its 95 % interval."""

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev

from coldlap.core.metric import Estimate

_T_975 = {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776}


def estimate(values: Sequence[float]) -> Estimate:
    """From six values on, the interval is a pair of order statistics and assumes no shape.

    Fewer cannot reach 95 % that way, so their range is widened to Student's interval.
    """
    ordered, count = sorted(values), len(values)
    middle = median(ordered)
    if count == 1:
        return Estimate(median=middle)
    if count in _T_975:
        low, high = _student(ordered)
        return Estimate(median=middle, low=min(low, ordered[0]), high=max(high, ordered[-1]))
    outside = _may_drop(count)
    return Estimate(median=middle, low=ordered[outside], high=ordered[-1 - outside])


def _may_drop(count: int) -> int:
    """How many values may lie beyond each end while the median escapes under 5 % of the time."""
    dropped, ways = 0, 1 + count
    while ways * 40 <= 2**count:
        dropped += 1
        ways += math.comb(count, dropped + 1)
    return dropped


def _student(ordered: Sequence[float]) -> tuple[float, float]:
    # On a log scale where it can be, so that the interval of a time never reaches below zero.
    positive = ordered[0] > 0
    scaled = [math.log(value) for value in ordered] if positive else ordered
    reach = _T_975[len(scaled)] * stdev(scaled) / math.sqrt(len(scaled))
    low, high = fmean(scaled) - reach, fmean(scaled) + reach
    return (math.exp(low), math.exp(min(high, 700))) if positive else (low, high)
