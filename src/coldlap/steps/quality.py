"""Finds where the quality of a series changed from one program to the next."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from coldlap.core.comparison import Ratio
from coldlap.core.series import Point
from coldlap.store.database import Database
from coldlap.store.results import get_result
from coldlap.verdicts.quality import quality_ratio


class QualityStep(NamedTuple):
    old: Point
    new: Point
    ratio: Ratio
    note: str


def quality_steps(db: Database, points: list[Point]) -> Iterator[QualityStep]:
    exchanges = [(a, b) for a, b in pairwise(points) if a.program_sha256 != b.program_sha256]
    # Most series have no evaluation data, and one read tells that.
    if not exchanges or not (last := get_result(db, points[-1].id).program) or not last.quality:
        return
    for old, new in exchanges:
        before, after = (get_result(db, point.id).program for point in (old, new))
        ratio = before and after and quality_ratio(before, after)
        if before and after and ratio and ratio.verdict in ("slower", "faster"):
            figures = f"from {before.describe_quality()} to {after.describe_quality()}"
            yield QualityStep(old, new, ratio, f"On the same samples, quality went {figures}.")
