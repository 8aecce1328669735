"""The 95 % intervals of a median over laps, of a mean over samples, and of paired ratios."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, median, stdev

import numpy as np

from coldlap.core.metric import Estimate

ALPHA = 0.05
"""The chance that an interval misses."""
SPARED = 7
"""After n pairs, 1 - SPARED/n of ALPHA may be spent: few budgets allow more than some dozens."""

# scipy.stats has these figures, but its import takes longer than a cached run.
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}
"""Student's t at ALPHA, by the degrees of freedom."""
_STRICT_ALPHA, _STRICT_T = 0.02, {1: 31.821, 2: 6.965, 3: 4.541, 4: 3.747}


def estimate(values: Sequence[float], *, stopped_by_width: bool = False) -> Estimate:
    """Returns the median of the values, with its interval.

    From six values on, the ends are two of the values, and no shape is assumed. Fewer cannot reach
    95 % that way, so their range is widened to Student's interval. To stop once an interval looks
    narrow favours those that miss, so such values get a stricter one.
    """
    alpha, student_t = (_STRICT_ALPHA, _STRICT_T) if stopped_by_width else (ALPHA, _T)
    ordered, count = sorted(values), len(values)
    middle = median(ordered)
    if count == 1:
        return Estimate(median=middle)
    if count < 6:
        low, high = _student(ordered, student_t[count - 1])
        return Estimate(median=middle, low=min(low, ordered[0]), high=max(high, ordered[-1]))
    k = max(rank_when_fixed(count, alpha), 1)
    return Estimate(median=middle, low=ordered[k - 1], high=ordered[-k])


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Returns Wilson's interval for values of 0 and 1, and else Student's. It needs two values."""
    count, mean = len(values), fmean(values)
    if set(values) <= {0, 1}:
        # Student's interval would claim certainty when all of them are 1.
        pull = _Z**2 / count
        reach = _Z * math.sqrt((mean * (1 - mean) + pull / 4) / count)
        low, high = ((mean + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return max(0.0, min(low, mean)), min(1.0, max(high, mean))
    reach = _t(count - 1) * stdev(values) / math.sqrt(count)
    return mean - reach, mean + reach


def difference_interval(a: Sequence[float], b: Sequence[float]) -> tuple[float, float]:
    """Returns the interval of the mean of b less a, where each value of b is paired with one of a.

    For values of 0 and 1 it is Bonett and Price's, which adds one gain and one loss, so that it
    claims no certainty when nothing differs.
    """
    gains = [new - old for old, new in zip(a, b, strict=True)]
    if not {*a, *b} <= {0, 1}:
        reach = _t(len(gains) - 1) * stdev(gains) / math.sqrt(len(gains))
        return fmean(gains) - reach, fmean(gains) + reach
    count = len(gains) + 2
    middle, differing = sum(gains) / count, (sum(map(abs, gains)) + 2) / count
    reach = _Z * math.sqrt((differing - middle**2) / count)
    return max(min(middle - reach, fmean(gains)), -1), min(max(middle + reach, fmean(gains)), 1)


def rank_when_sequential(n: int) -> int:
    """Returns the k whose k-th least and greatest of n values hold the median at every n at once.

    0 means no interval yet.
    """
    return _ranks(1 << n.bit_length())[n]


@cache
def rank_when_fixed(n: int, alpha: float = ALPHA) -> int:
    """Returns that k for one look at a number of values that was fixed beforehand."""
    below = np.arange(1, n // 2 + 1)
    log_ways = np.append(0, np.cumsum(np.log((n + 1 - below) / below)))
    return int(np.sum(np.cumsum(np.exp(log_ways - n * math.log(2))) <= alpha / 2))


def _student(ordered: Sequence[float], t: float) -> tuple[float, float]:
    # On a log scale where it can be, so that the interval of a time never reaches below zero.
    positive = ordered[0] > 0
    scaled = [math.log(value) for value in ordered] if positive else ordered
    reach = t * stdev(scaled) / math.sqrt(len(scaled))
    low, high = fmean(scaled) - reach, fmean(scaled) + reach
    return (math.exp(low), math.exp(min(high, 700))) if positive else (low, high)


def _t(degrees: int) -> float:
    """Past the table, the Cornish-Fisher series is right to a part in a thousand."""
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    )
    return _T.get(degrees) or sum(each / degrees**n for n, each in enumerate(terms))


@cache
def _ranks(looks: int) -> list[int]:
    """Follows every path of the coin, and at each look cuts off as many as the error allows."""
    ranks, paths, missed = [0], np.ones(1), 0.0
    for n in range(1, looks):
        paths = np.convolve(paths, [0.5, 0.5])
        outside = 2 * np.cumsum(paths)
        k = int(np.searchsorted(outside, ALPHA * (1 - SPARED / n) - missed, side="right"))
        missed += outside[k - 1] if k else 0
        paths[:k] = paths[n + 1 - k :] = 0
        ranks.append(k)
    return ranks
