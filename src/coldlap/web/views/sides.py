"""Two commits, runtimes or configs side by side, in every series that has either."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from fastapi import Depends, Query
from sqlalchemy import ColumnElement

from coldlap.core.base import Record
from coldlap.core.errors import InputError, unknown
from coldlap.core.series import Point, Series
from coldlap.store import catalog
from coldlap.store.browse import commits_starting, newest_points, recent_commits
from coldlap.store.database import Database
from coldlap.web.asked import PAGE_SIZE, PageNumber, PoolName, Search, offset_of
from coldlap.web.views.facing import Facing, face
from coldlap.web.wording import natural

By = Literal["commit", "runtime", "config"]

_MARGIN_PERCENT = 2
"""The precision at which a pool stops taking laps. Within less, few results could be `same`."""
_POINTS = 12
_IDENTITY = ("model", "config", "weights", "pool", "clocks", "runtime")
_NEWS = ("slower", "faster", "unsure", "same", None)


class Row(Facing):
    series_a: Series | None
    series_b: Series | None


class SideBySide(Record):
    by: By
    a: str
    b: str
    rows: list[Row]
    """The worst news first."""
    has_more: bool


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
    names = [_full_name(db, by, name) for name in (asked.a, asked.b)]
    sides = [{_key(series, by): series for series in _series(db, asked, name)} for name in names]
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
    rows = [
        Row(**dict(facing), series_a=a, series_b=b)
        for a, b in pairs
        for facing in face(
            points[0][a.id] if a else [], points[1][b.id] if b else [], asked.margin, asked.metric
        )
    ]
    rows.sort(key=_rank)
    return SideBySide(
        by=by, a=names[0], b=names[1], rows=rows, has_more=len(keys) > start + PAGE_SIZE
    )


def _full_name(db: Database, by: By, name: str) -> str:
    if by != "commit":
        if name not in (known := choices(db, by)):
            raise unknown(by, name, known)
        return name
    matches = commits_starting(db, name)
    if name in matches or len(matches) == 1:
        return matches[0]
    mend = "More than one starts so: give more of it." if matches else "Pick one from the list."
    raise InputError(f"{name!r} names no one commit in the store. {mend}")


def _series(db: Database, asked: Asked, name: str) -> list[Series]:
    own = (
        [catalog.measured_at(name)]
        if asked.by == "commit"
        else catalog.matching(**{asked.by: name})
    )
    return catalog.series_where(db, [*asked.wanted, *own])


def _key(series: Series, by: By) -> tuple[str, ...]:
    fields = (getattr(series, name) for name in _IDENTITY if name != by)
    return (*fields, str(sorted(series.params.items())))


def _rank(row: Row) -> tuple[int, list[tuple[str, int]]]:
    series = row.series_b or row.series_a
    return _NEWS.index(row.verdict), natural(series.title if series else "")
