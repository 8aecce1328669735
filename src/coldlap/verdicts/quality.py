"""Whether the quality of two programs differs."""

from math import hypot

from coldlap.core.comparison import Ratio
from coldlap.core.program import Program
from coldlap.core.requirement import QUALITY
from coldlap.verdicts.differs import verdict_of

_MARGIN = 0.001
_ROUNDING_DB = 60
"""Above this an SQNR measures only the order in which floats were added."""


def quality_ratio(old: Program, new: Program) -> Ratio | None:
    """None unless both were scored on the same samples with the same metric."""
    a, b = old.quality, new.quality
    if not a or not b or old.evaluation_sha256 != new.evaluation_sha256:
        return None
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return None
    if a.metric == "sqnr" and min(a.value, b.value) > _ROUNDING_DB:
        return None
    # Newcombe's interval of the difference, as a share of the old figure, which may be negative.
    scale = abs(a.value) or 1
    ratio = 1 + (b.value - a.value) / scale
    low = ratio - hypot(b.value - b.low, a.high - a.value) / scale
    high = ratio + hypot(b.high - b.value, a.value - a.low) / scale
    verdict = verdict_of(QUALITY, ratio, low, high, _MARGIN)
    return Ratio(metric=QUALITY, ratio=ratio, low=low, high=high, verdict=verdict, pairs=0)
