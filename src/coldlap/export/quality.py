"""Turns the scores of the evaluation samples into a quality figure with its 95 % interval."""

import math
from collections.abc import Sequence
from statistics import fmean

from coldlap.core.program import Quality
from coldlap.stats.means import mean_interval

_RANGES = {"top1": (0.0, 1.0), "cosine": (-1.0, 1.0)}


def quality_of(metric: str, scores: Sequence[float]) -> Quality:
    found = Quality(metric=metric, value=fmean(scores), low=None, high=None, samples=len(scores))
    if len(scores) < 2:
        return found
    (low, high), (least, most) = mean_interval(scores), _RANGES.get(metric, (-math.inf, math.inf))
    return found.but(low=max(low, least), high=min(high, most))
