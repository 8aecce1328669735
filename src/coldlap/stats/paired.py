"""Where the interval of paired ratios ends, by a rule that may be asked after every pair.

Whatever the noise, each pair's ratio falls above the true median as a fair coin falls heads. An
interval between two of the sorted ratios therefore needs no model of drift, outliers or modes.
"""

import math
from functools import cache

import numpy as np

ALPHA = 0.05
# After n pairs, 1 - SPARED/n of ALPHA may have been used. Most goes on the first few dozen looks,
# since a budget rarely allows more.
SPARED = 7


def rank_when_sequential(n: int) -> int:
    """The k for which the k-th least and greatest of n values hold the median at every n at once.

    0 means no interval yet.
    """
    return _ranks(1 << n.bit_length())[n]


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


@cache
def rank_when_fixed(n: int) -> int:
    """The same for one look at a number of values that was fixed beforehand."""
    below = np.arange(1, n // 2 + 1)
    log_ways = np.append(0, np.cumsum(np.log((n + 1 - below) / below)))
    return int(np.sum(np.cumsum(np.exp(log_ways - n * math.log(2))) <= ALPHA / 2))
