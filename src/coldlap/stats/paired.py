"""The verdict on paired ratios, by a rule that may be asked after every pair.

Whatever the noise, each pair's ratio falls above the true median as a fair coin falls heads. An
interval between two of the sorted ratios therefore needs no model of drift, outliers or modes.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

import numpy as np

from coldlap.core.comparison import Ratio, Verdict, higher_is_better

ALPHA = 0.05
# The bets against the coin are mixed by Beta(PRIOR, PRIOR). A smaller value decides clear cases
# sooner, and a larger one is tighter after many pairs. This one first decides at 9 pairs.
PRIOR = 1.5
MOST_PAIRS = 20_000


@cache
def rank_when_sequential(n: int) -> int:
    """The k for which the k-th least and greatest of n values hold the median at every n at once.

    A gambler who bets on a biased coin multiplies a stake by 1/ALPHA with a chance of at most
    ALPHA, however long the game (Ville's inequality; Robbins, 1970). 0 means no interval yet.
    """

    def is_plausible(below: int) -> bool:
        gain = _log_beta(PRIOR + below, PRIOR + n - below) - _log_beta(PRIOR, PRIOR)
        return gain + n * math.log(2) < -math.log(ALPHA)

    return bisect_left(range(n // 2 + 1), True, key=is_plausible)


@cache
def rank_when_fixed(n: int) -> int:
    """The same for one look at a number of values that was fixed beforehand."""
    below = np.arange(1, n // 2 + 1)
    log_ways = np.append(0, np.cumsum(np.log((n + 1 - below) / below)))
    return int(np.sum(np.cumsum(np.exp(log_ways - n * math.log(2))) <= ALPHA / 2))


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def verdict_of(metric: str, ratio: float, low: float, high: float, margin: float) -> Verdict:
    if low >= 1 - margin and high <= 1 + margin:
        return "same"
    if (low > 1 or high < 1) and abs(ratio - 1) > margin:
        return "slower" if (ratio > 1) != higher_is_better(metric) else "faster"
    return "unsure"


def weigh(metric: str, ratios: Sequence[float], margin: float, *, fixed: bool = False) -> Ratio:
    """What the pairs so far say. Only with `fixed` may their number not depend on their values."""
    ordered, n = sorted(ratios), len(ratios)
    ratio = float(np.sqrt(ordered[(n - 1) // 2] * ordered[n // 2]))
    k = rank_when_fixed(n) if fixed else rank_when_sequential(n)
    low, high = (ordered[k - 1], ordered[-k]) if k else (None, None)
    verdict = verdict_of(metric, ratio, low, high, margin) if low and high else "unsure"
    return Ratio(metric=metric, ratio=ratio, low=low, high=high, verdict=verdict, pairs=n)


def pairs_needed(ratios: Sequence[float], margin: float, *, fixed: bool = False) -> int | None:
    """How many pairs in all would give a verdict if they were spread like these.

    None when no sane number would, because the ratio sits on the margin itself.
    """
    n = len(ratios) + 1
    while n <= MOST_PAIRS:
        if k := rank_when_fixed(n) if fixed else rank_when_sequential(n):
            low, ratio, high = np.quantile(ratios, [k / (n + 1), 0.5, 1 - k / (n + 1)])
            if verdict_of("", ratio, low, high, margin) != "unsure":
                return n
        n += max(1, n // 10)
    return None
