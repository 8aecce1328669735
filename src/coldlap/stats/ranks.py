"""Rank statistics, which a spike or a second mode cannot drag about."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def centred_ranks(values: Floats) -> Floats:
    """Ranks less their mean. Equal values share one."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts + len(values)) / 2
    return np.asarray(ranks[which], dtype=np.float64)


def split_scores(values: Floats) -> Floats:
    """Mann and Whitney's z for the values from each index on, against those before it."""
    ranks, n = centred_ranks(values), len(values)
    before = np.arange(1, n)
    variance = before * (n - before) / (n * (n - 1)) * (ranks @ ranks)
    return np.append(0, -np.cumsum(ranks)[:-1] / np.sqrt(np.maximum(variance, 1e-12)))


def shift(before: Floats, after: Floats) -> float:
    """The median of all differences (Hodges and Lehmann), which does not hop between modes."""
    return float(np.median(np.subtract.outer(after, before)))


def spread(values: Floats) -> float:
    """A standard deviation that outliers do not inflate. It is 0 when most values tie."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))
