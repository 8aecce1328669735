"""A median over laps, with its 95 % interval."""

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev

from coldlap.core.metric import Estimate

# The chance that the median escapes, and Student's t at that chance for two to five values.
_MISS, _T = 0.05, {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776}
_STRICT_MISS, _STRICT_T = 0.02, {2: 31.821, 3: 6.965, 4: 4.541, 5: 3.747}


def estimate(values: Sequence[float], *, stopped_by_width: bool = False) -> Estimate:
    """From six values on, the interval is a pair of order statistics and assumes no shape.

    Fewer cannot reach 95 % that way, so their range is widened to Student's interval. To stop once
    an interval looks narrow favours those that miss, so such values get a stricter one.
    """
    miss, student_t = (_STRICT_MISS, _STRICT_T) if stopped_by_width else (_MISS, _T)
    ordered, count = sorted(values), len(values)
    middle = median(ordered)
    if count == 1:
        return Estimate(median=middle)
    if count in student_t:
        low, high = _student(ordered, student_t[count])
        return Estimate(median=middle, low=min(low, ordered[0]), high=max(high, ordered[-1]))
    outside = _may_drop(count, miss)
    return Estimate(median=middle, low=ordered[outside], high=ordered[-1 - outside])


def _may_drop(count: int, miss: float) -> int:
    """How many values may lie beyond each end while the median escapes at most that often."""
    dropped, ways = 0, 1 + count
    while 2 * ways / 2**count <= miss:
        dropped += 1
        ways += math.comb(count, dropped + 1)
    return dropped


def _student(ordered: Sequence[float], t: float) -> tuple[float, float]:
    # On a log scale where it can be, so that the interval of a time never reaches below zero.
    positive = ordered[0] > 0
    scaled = [math.log(value) for value in ordered] if positive else ordered
    reach = t * stdev(scaled) / math.sqrt(len(scaled))
    low, high = fmean(scaled) - reach, fmean(scaled) + reach
    return (math.exp(low), math.exp(min(high, 700))) if positive else (low, high)
