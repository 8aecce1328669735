"""The 95 % interval of a mean over independent samples."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

_Z = NormalDist().inv_cdf(0.975)
_T_BY_DEGREES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Wilson's interval where each value is 0 or 1, and else Student's. It needs two values."""
    count, mean = len(values), fmean(values)
    if set(values) <= {0, 1}:
        # Student's interval would claim certainty when all of them are 1.
        pull = _Z**2 / count
        reach = _Z * math.sqrt((mean * (1 - mean) + pull / 4) / count)
        low, high = ((mean + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return max(0.0, min(low, mean)), min(1.0, max(high, mean))
    reach = _t(count - 1) * stdev(values) / math.sqrt(count)
    return mean - reach, mean + reach


def _t(degrees: int) -> float:
    """Past the table, the Cornish-Fisher series is right to a part in a thousand."""
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    )
    return _T_BY_DEGREES.get(degrees) or sum(each / degrees**n for n, each in enumerate(terms))
