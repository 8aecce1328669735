"""Bounded reads of results and commits, which take no longer in a large store."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, or_, select

from coldlap.core.result import Point, Result, Status
from coldlap.store.database import Database
from coldlap.store.schema import IN_TREND, results, series

_R = results.c
_NEWEST = 5000
_SERIES_TRIED = 20


def recent_commits(db: Database, limit: int) -> list[str]:
    """Newest first. If the newest results name few, as after a large import, others follow."""
    query = select(_R.commit).where(IN_TREND).order_by(_R.ended_at.desc()).limit(_NEWEST)
    with db.read() as connection:
        found = dict.fromkeys(filter(None, connection.scalars(query)))
    if len(found) < 2:
        found |= dict.fromkeys(commits_starting(db, "", limit))
    return list(found)[:limit]


def neighbouring_commit(db: Database, commit: str) -> str | None:
    """The newest other commit that has a trusted result in a series in which this one has."""
    own = select(_R.series).where(_R.commit == commit, _R.trusted).distinct().limit(_SERIES_TRIED)
    last = select(_R.ended_at, _R.commit).where(_R.series == bindparam("series"), _R.trusted)
    last = last.where(IN_TREND).order_by(_R.ended_at.desc()).limit(_NEWEST // _SERIES_TRIED)
    with db.read() as connection:
        rows = [
            (at, other)
            for each in connection.scalars(own).all()
            for at, other in connection.execute(last, {"series": each})
            if other and other != commit
        ]
    return str(max(rows)[1]) if rows else None


def commits_starting(db: Database, prefix: str, most: float = 2) -> list[str]:
    """Two are enough to tell whether a prefix names one. LIKE would read every result."""
    found: list[str] = []
    with db.read() as connection:
        while len(found) < most:
            later = _R.commit > found[-1] if found else _R.commit >= prefix
            commit = connection.scalar(select(_R.commit).where(later).order_by(_R.commit).limit(1))
            if commit is None or not commit.startswith(prefix):
                break
            found.append(commit)
    return found


_R = results.c
_FIELDS = tuple(Point.model_fields)
_POINT = select(*(_R[name] for name in _FIELDS))


class Selection(NamedTuple):
    """Which results are wanted. None asks nothing. Times are Unix seconds."""

    series: str | None = None
    model: str | None = None
    pool: str | None = None
    run: str | None = None
    commit: str | None = None
    """The start of a commit will do."""
    status: str | None = None
    """A status, or `trusted` or `untrusted`."""
    since: float | None = None
    until: float | None = None
    unit: str | None = None
    hide_untrusted: bool = False


class Dot(NamedTuple):
    ended_at: float
    status: Status
    trusted_median: float | None


def newest_results(
    db: Database, wanted: Selection, limit: int, after: str | None = None
) -> list[Result]:
    """Newest first and without their laps. `after` is the last id of the page before."""
    query = select(_R.id).where(*_conditions(db, wanted))
    if after:
        last_at = select(_R.ended_at).where(_R.id == after).correlate(None).scalar_subquery()
        query = query.where(_R.ended_at <= last_at, or_(_R.ended_at < last_at, _R.id < after))
    newest = (_R.ended_at.desc(), _R.id.desc())
    with db.read() as connection:
        # Ordered by time alone, each series' index is read only as far as it can matter.
        times = query.with_only_columns(_R.ended_at).order_by(_R.ended_at.desc()).limit(limit)
        if not (found_at := connection.scalars(times).all()):
            return []
        query = query.where(_R.ended_at >= found_at[-1])
        ids = connection.scalars(query.order_by(*newest).limit(limit)).all()
        documents = connection.scalars(select(_R.document).where(_R.id.in_(ids)).order_by(*newest))
        return [Result.model_validate_json(document) for document in documents]


def _conditions(db: Database, wanted: Selection) -> Iterator[ColumnElement[bool]]:
    equal = {"series": wanted.series, "run": wanted.run, "device": wanted.unit}
    yield from (_R[name] == value for name, value in equal.items() if value)
    names = {"model": wanted.model, "pool": wanted.pool}
    if of_series := [series.c[name] == value for name, value in names.items() if value]:
        yield _R.series.in_(select(series.c.id).where(*of_series))
    if wanted.commit:
        commits = commits_starting(db, wanted.commit, most=math.inf)
        yield _R.commit.in_([wanted.commit] if wanted.commit in commits else commits)
    if wanted.status in ("failed", "skipped"):
        yield _R.status == wanted.status
    elif wanted.status:
        # Nearly all are measured, so that status must not draw SQLite to its index.
        yield _R.status + "" == "measured"
        if wanted.status != "measured":
            yield _R.trusted if wanted.status == "trusted" else ~_R.trusted
    if wanted.hide_untrusted:
        yield or_(_R.trusted, _R.status != "measured")
    if wanted.since is not None:
        yield _R.ended_at >= wanted.since
    if wanted.until is not None:
        yield _R.ended_at < wanted.until


def count_results(db: Database) -> int:
    with db.read() as connection:
        return connection.scalar(select(func.count()).select_from(results)) or 0


def results_by_id(db: Database, ids: Iterable[str | None]) -> dict[str, Result]:
    """Without their laps."""
    query = select(_R.id, _R.document).where(_R.id.in_(list(filter(None, ids))))
    with db.read() as connection:
        return {key: Result.model_validate_json(text) for key, text in connection.execute(query)}


def newest_points(
    db: Database,
    series_ids: Iterable[str],
    limit: int,
    *,
    commit: str | None = None,
    build: str | None = None,
    trusted: bool = False,
    since: float | None = None,
    until: float | None = None,
) -> dict[str, list[Point]]:
    """The last points of each series, oldest first."""
    query = _POINT.where(_R.series == bindparam("series"))
    query = query.where(_R.commit == commit if commit else IN_TREND)
    if build:
        query = query.where(_R.build_sha256 == build)
    if trusted:
        query = query.where(_R.trusted)
    if since is not None:
        query = query.where(_R.ended_at >= since)
    if until is not None:
        query = query.where(_R.ended_at < until)
    query = query.order_by(_R.ended_at.desc()).limit(limit)
    with db.read() as connection:
        return {
            s: _points(connection.execute(query, {"series": s}).all())[::-1] for s in series_ids
        }


def newest_values(db: Database, metrics: Mapping[str, str], limit: int) -> dict[str, list[Dot]]:
    """Of each series, the metric that is given for it. Far cheaper than whole points."""
    query = select(_R.ended_at, _R.status, _R.trusted, _R.metrics).where(IN_TREND)
    query = query.where(_R.series == bindparam("series")).order_by(_R.ended_at.desc()).limit(limit)
    with db.read() as connection:
        return {
            each: [
                Dot(at, status, found[metric]["median"] if trusted and metric in found else None)
                for at, status, trusted, found in connection.execute(query, {"series": each}).all()
            ][::-1]
            for each, metric in metrics.items()
        }


def oldest_points(db: Database, series_id: str, limit: int, since: float) -> list[Point]:
    query = _POINT.where(_R.series == series_id, IN_TREND, _R.ended_at >= since).order_by(
        _R.ended_at
    )
    with db.read() as connection:
        return _points(connection.execute(query.limit(limit)))


def points_by_id(db: Database, ids: Iterable[str | None]) -> dict[str, Point]:
    with db.read() as connection:
        rows = connection.execute(_POINT.where(_R.id.in_(list(filter(None, ids)))))
        return {point.id: point for point in _points(rows)}


def last_trusted_points(db: Database) -> dict[str, Point]:
    """One for each series that has any, by its result's id."""
    with db.read() as connection:
        rows = connection.execute(_POINT.where(_R.id.in_(select(series.c.last_trusted_result))))
        return {point.id: point for point in _points(rows)}


def open_failures(db: Database, since: float, mended_since: float, limit: int) -> list[Result]:
    """Newest first: failures that are their series' last word, and recent ones that are not."""
    is_last = select(series.c.id).where(series.c.id == _R.series, series.c.last_result == _R.id)
    query = select(_R.document).where(
        _R.status == "failed",
        _R.ended_at >= since,
        or_(_R.ended_at >= mended_since, is_last.exists()),
    )
    with db.read() as connection:
        documents = connection.scalars(query.order_by(_R.ended_at.desc()).limit(limit))
        return [Result.model_validate_json(document) for document in documents]


def _points(rows: Iterable[Sequence[object]]) -> list[Point]:
    return [Point.model_validate(dict(zip(_FIELDS, row, strict=True))) for row in rows]
