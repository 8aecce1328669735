"""Two commits, runtimes or configs side by side, in every series that has either."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from fastapi import Depends, Query
from sqlalchemy import ColumnElement

from coldlap.core.base import Record
from coldlap.core.errors import InputError, unknown
from coldlap.core.result import Point, Series
from coldlap.store import series as catalog
from coldlap.store.database import Database
from coldlap.store.results import commits_starting
from coldlap.store.series import newest_points, recent_commits
from coldlap.web.asked import PAGE_SIZE, PageNumber, PoolName, Search, offset_of
from coldlap.web.views.builds import trusted_points_of
from coldlap.web.views.levels import Contrast, contrast, metrics_to_show
from coldlap.web.wording import in_order, natural

By = Literal["commit", "runtime", "config"]

_MARGIN_PERCENT = 2
"""The precision at which a pool stops taking laps. Within less, few results could be `same`."""
_POINTS = 12
_IDENTITY = ("model", "config", "weights", "pool", "clocks", "runtime")
_NEWS = ("slower", "faster", "unsure", "same", None)


class Row(Contrast):
    series_a: Series | None
    series_b: Series | None
    mixed: bool = False
    """Two configs whose newest results are of different builds. They get no ratio."""
    alike: Contrast | None = None
    """For those, the same on the older side's build, if both ran on it."""
    one_build: bool = False
    """Two commits that were measured on the same build of the runtime."""

    @property
    def behind(self) -> Series | None:
        """The series that the newer build has not measured."""
        if not (self.mixed and self.a and self.b):
            return None
        return self.series_a if self.a.ended_at < self.b.ended_at else self.series_b


class SideBySide(Record):
    by: By
    a: str
    b: str
    rows: list[Row]
    """The worst news first."""
    has_more: bool
    metrics: list[str]
    """All that these series have."""


class Asked(NamedTuple):
    by: By
    a: str
    b: str
    margin: float
    metric: str
    wanted: Sequence[ColumnElement[bool]]
    page: int


def _asked(
    by: Annotated[By, Query(description="commit, runtime or config.")] = "commit",
    a: Annotated[str, Query(description="The base. The start of a commit will do.")] = "",
    b: Annotated[str, Query(description="The ratio is b over a.")] = "",
    margin: Annotated[float, Query(gt=0, lt=100, description="In percent.")] = _MARGIN_PERCENT,
    metric: Annotated[str, Query(description="Left out, latency or the token rates.")] = "",
    q: Search = "",
    pool: PoolName = "",
    page: PageNumber = 1,
) -> Asked:
    wanted = catalog.matching(q, pool=pool)
    return Asked(by, a.strip(), b.strip(), margin / 100, metric, wanted, page)


Sides = Annotated[Asked, Depends(_asked)]


def choices(db: Database, by: By) -> list[str]:
    return recent_commits(db, 100) if by == "commit" else catalog.commonest(db, by)


def side_by_side(db: Database, asked: Asked) -> SideBySide:
    by, start = asked.by, offset_of(asked.page)
    names = [full_name(db, by, name) for name in (asked.a, asked.b)]
    sides = [{row_key(series, by): series for series in _series(db, asked, name)} for name in names]
    keys = sorted(sides[0] | sides[1], key=lambda key: (not all(key in s for s in sides), key))
    pairs = [[side.get(key) for side in sides] for key in keys[start : start + PAGE_SIZE]]
    points: list[dict[str, list[Point]]] = [
        newest_points(
            db,
            (series.id for pair in pairs if (series := pair[side])),
            _POINTS,
            commit=name if by == "commit" else None,
        )
        for side, name in enumerate(names)
    ]
    rows = []
    for a, b in pairs:
        of_a, of_b = points[0][a.id] if a else [], points[1][b.id] if b else []
        for metric in [asked.metric] if asked.metric else metrics_to_show(of_a, of_b):
            row = Row(**dict(contrast(of_a, of_b, metric, asked.margin)), series_a=a, series_b=b)
            rows.append(_with_builds_checked(db, row, asked))
    every = (point for side in points for found in side.values() for point in found)
    return SideBySide(
        by=by,
        a=names[0],
        b=names[1],
        rows=sorted(rows, key=_rank),
        has_more=len(keys) > start + PAGE_SIZE,
        metrics=in_order(dict.fromkeys(name for point in every for name in point.metrics)),
    )


def _with_builds_checked(db: Database, row: Row, asked: Asked) -> Row:
    a, b = row.a, row.b
    if not (a and b and row.series_a and row.series_b):
        return row
    if asked.by == "commit":
        is_one = a.commit != b.commit and a.build_sha256 and a.build_sha256 == b.build_sha256
        return row.but(one_build=bool(is_one))
    if asked.by == "runtime" or a.version == b.version:
        return row
    older = min(a, b, key=lambda level: level.ended_at).version
    of_a, of_b = trusted_points_of(db, (row.series_a.id, row.series_b.id), older, _POINTS).values()
    alike = contrast(of_a, of_b, row.metric, asked.margin)
    return row.but(
        **dict.fromkeys(("ratio", "low", "high")),
        verdict="unsure",
        note="of different builds",
        mixed=True,
        alike=alike if alike.verdict else None,
    )


def full_name(db: Database, by: By, name: str) -> str:
    if by != "commit":
        if name not in (known := choices(db, by)):
            raise unknown(by, name, known)
        return name
    matches = commits_starting(db, name, most=2)
    if name in matches or len(matches) == 1:
        return matches[0]
    mend = "Several start like that, so give more of it." if matches else "Pick one from the list."
    raise InputError(f"{name!r} matches no single commit in the store. {mend}")


def _series(db: Database, asked: Asked, name: str) -> list[Series]:
    own = (
        [catalog.measured_at(name)]
        if asked.by == "commit"
        else catalog.matching(**{asked.by: name})
    )
    # Of two series that differ only in their runner, the one that still runs takes the row.
    return sorted(catalog.series_where(db, [*asked.wanted, *own]), key=lambda each: each.last_at)


def row_key(series: Series, by: By) -> tuple[str, ...]:
    """A commit that was asked for as a ref shares its row with the runtime's own branch."""
    if by == "commit":
        series = series.model_copy(update={"runtime": series.runtime.partition("#")[0]})
    fields = (getattr(series, name) for name in _IDENTITY if name != by)
    return (*fields, str(sorted(series.params.items())))


def _rank(row: Row) -> tuple[int, list[tuple[str, int]]]:
    series = row.series_b or row.series_a
    return _NEWS.index(row.verdict), natural(series.title if series else "")
