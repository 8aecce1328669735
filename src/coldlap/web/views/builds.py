"""Tells results of one build from those of another, so that like is compared with like."""

from collections.abc import Iterable
from typing import NamedTuple

from coldlap.core.comparison import Comparison
from coldlap.core.result import Point
from coldlap.store.database import Database
from coldlap.store.series import newest_points


class Version(NamedTuple):
    """Imported results have a commit at most, and a commit may be of the user's own repository."""

    build_sha256: str | None
    commit: str | None

    def __str__(self) -> str:
        if self.commit:
            return f"commit {self.commit[:10]}"
        return f"build {self.build_sha256[:8]}" if self.build_sha256 else "an unknown build"


def version_of(point: Point) -> Version:
    return Version(point.build_sha256, point.commit)


def trusted_points_of(
    db: Database, series_ids: Iterable[str], version: Version, limit: int
) -> dict[str, list[Point]]:
    """The last trusted points that each series has of this version, oldest first."""
    found = newest_points(
        db, series_ids, limit, commit=version.commit, build=version.build_sha256, status="trusted"
    )
    return {s: [p for p in points if version_of(p) == version] for s, points in found.items()}


def builds_of(comparison: Comparison) -> str:
    """What the two sides really ran on, whatever they are labelled."""
    builds = (comparison.a.workload.build, comparison.b.workload.build)
    a, b = (Version(build.sha256, build.commit) for build in builds)
    return f"both on {a}" if a == b else f"A on {a}, B on {b}"
