"""The series: their list, the points and commits of their trends, and which have gone silent."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Unpack

from sqlalchemy import (
    ColumnElement,
    bindparam,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)

from coldlap.core.result import Point, Series, Silence, Status
from coldlap.store.database import Database, now
from coldlap.store.results import Query, Selection, commits_starting, select_results
from coldlap.store.schema import IN_TREND, results, series, watches

SILENT_AFTER_PERIODS = 2.5
"""One missed run may be chance. By now a second is overdue."""

_R, _S = results.c, series.c
_FIELDS = tuple(Point.model_fields)
_POINT = [_R[name] for name in _FIELDS]
_FAMILY = (_S.model, _S.config, _S.pool, _S.weights, _S.clocks, _S.runtime)
# These bound the search for commits, so that it takes no longer in a large store.
_NEWEST = 5000
_SERIES_TRIED = 20


class Family(NamedTuple):
    """Series that differ in their parameters alone."""

    member: Series
    size: int


class Dot(NamedTuple):
    """As much of a result as a sparkline needs."""

    ended_at: float
    status: Status
    trusted_median: float | None


class Watch(NamedTuple):
    """A series that a schedule should feed."""

    series: str
    title: str
    deployment: str
    every_s: float


def list_series(db: Database) -> list[Series]:
    return _series(db, select(series).order_by(_S.model, _S.config, _S.pool, _S.id))


def find_series(db: Database, ids: Iterable[str]) -> dict[str, Series]:
    return {each.id: each for each in _series(db, select(series).where(_S.id.in_(list(ids))))}


def matching(search: str = "", **equal: str | None) -> list[ColumnElement[bool]]:
    """Asks that each word of `search` be in the model or config. An empty value asks nothing."""
    words = [
        or_(*(column.icontains(word, autoescape=True) for column in (_S.model, _S.config)))
        for word in search.split()
    ]
    return [*words, *(_S[name] == value for name, value in equal.items() if value)]


def measured_at(commit: str) -> ColumnElement[bool]:
    return exists().where(_R.commit == commit, _R.series == _S.id)


def series_where(
    db: Database,
    wanted: Sequence[ColumnElement[bool]],
    offset: int = 0,
    limit: int | None = None,
    *,
    last_runtime: str | None = None,
) -> list[Series]:
    """Returns series by pool, model and config. Those of `last_runtime` come after all others."""
    first = [_S.runtime == last_runtime] if last_runtime else []
    query = select(series).where(*wanted).order_by(*first, _S.pool, _S.model, _S.config, _S.id)
    return _series(db, query.offset(offset).limit(limit))


def newest_series(db: Database, limit: int, *, but_runtime: str) -> list[Series]:
    query = select(series).where(_S.runtime != but_runtime)
    return _series(db, query.order_by(_S.last_at.desc()).limit(limit))


def programs_named(db: Database) -> list[str]:
    """Returns each MODEL:CONFIG that has a result."""
    query = select(_S.model, _S.config).distinct().order_by(_S.model, _S.config)
    with db.read() as connection:
        return [f"{model}:{config}" for model, config in connection.execute(query)]


def count_series(db: Database, wanted: Sequence[ColumnElement[bool]] = ()) -> int:
    with db.read() as connection:
        return connection.scalar(select(func.count()).select_from(series).where(*wanted)) or 0


def names_of(db: Database, column: str) -> list[str]:
    """Returns every model, pool, config or runtime that has a result."""
    return sorted(commonest(db, column))


def commonest(db: Database, column: str) -> list[str]:
    """Returns the names in a column, the one with the most series first."""
    query = select(_S[column]).group_by(_S[column]).order_by(func.count().desc(), _S[column])
    with db.read() as connection:
        return list(connection.scalars(query))


def has_simulated(db: Database) -> bool:
    with db.read() as connection:
        return bool(connection.scalar(select(exists().where(_S.simulated))))


def families(db: Database, offset: int, limit: int) -> list[Family]:
    query = select(func.min(_S.id), func.count()).group_by(*_FAMILY).having(func.count() > 1)
    with db.read() as connection:
        rows = connection.execute(query.order_by(*_FAMILY).offset(offset).limit(limit)).all()
    members = find_series(db, (member for member, _ in rows))
    return [Family(members[member], size) for member, size in rows]


def newest_points(
    db: Database,
    series_ids: Iterable[str],
    limit: int | None,
    *,
    also: Collection[str] = (),
    **wanted: Unpack[Selection],
) -> dict[str, list[Point]]:
    """Returns the last points of each series, oldest first.

    Results of other branches are left out, unless their commit is asked for or `also` has their id.
    """
    query = select_results(*_POINT, **wanted)
    if not wanted.get("commit"):
        query = query.where(or_(IN_TREND, _R.id.in_(also)) if also else IN_TREND)
    found = _newest_rows(db, query, series_ids, limit)
    return {each: list(map(_point, rows)) for each, rows in found.items()}


def points_of(db: Database, series_id: str, *, since: float | None = None) -> list[Point]:
    """Returns the trend of one series, oldest first."""
    return newest_points(db, [series_id], None, since=since)[series_id]


def oldest_points(db: Database, series_id: str, limit: int, since: float) -> list[Point]:
    query = select_results(*_POINT, series_id=series_id, since=since).where(IN_TREND)
    return list(_points(db, query.order_by(_R.ended_at).limit(limit)).values())


def medians_before(
    db: Database, series_ids: Iterable[str], limit: int, until: float
) -> dict[str, dict[str, dict[str, float]]]:
    """Returns the medians of each series' last trusted results, by result and then by metric."""
    query = select_results(_R.id, _R.metrics, status="trusted", until=until).where(IN_TREND)
    return {
        each: {result: {name: found[name]["median"] for name in found} for result, found in rows}
        for each, rows in _newest_rows(db, query, series_ids, limit).items()
    }


def points_by_id(db: Database, ids: Iterable[str | None]) -> dict[str, Point]:
    return _points(db, select_results(*_POINT, ids=list(filter(None, ids))))


def last_trusted_points(db: Database) -> dict[str, Point]:
    """Returns the last trusted point of each series, by its result's id."""
    return _points(db, select_results(*_POINT).where(_R.id.in_(select(_S.last_trusted_result))))


def latest_trusted_programs(db: Database) -> set[str]:
    """Returns the hashes of the programs that a later comparison would need as its old side."""
    return set(filter(None, (each.program_sha256 for each in last_trusted_points(db).values())))


def trusted_before(db: Database, series_id: str, at: float) -> int:
    query = select_results(func.count(), series_id=series_id, status="trusted", until=at)
    with db.read() as connection:
        return connection.scalar(query.where(IN_TREND)) or 0


def newest_values(db: Database, metrics: Mapping[str, str], limit: int) -> dict[str, list[Dot]]:
    """Returns the last values of one metric in each series, far more cheaply than whole points."""
    query = select_results(_R.ended_at, _R.status, _R.trusted, _R.metrics).where(IN_TREND)
    return {
        each: [
            Dot(at, status, found.get(metrics[each], {}).get("median") if trusted else None)
            for at, status, trusted, found in rows
        ]
        for each, rows in _newest_rows(db, query, metrics, limit).items()
    }


def recent_commits(db: Database, limit: int) -> list[str]:
    """Returns commits, newest first. Others follow if the newest results name few."""
    query = select_results(_R.commit).where(IN_TREND).order_by(_R.ended_at.desc()).limit(_NEWEST)
    with db.read() as connection:
        found = dict.fromkeys(filter(None, connection.scalars(query)))
    if len(found) < 2:
        found |= dict.fromkeys(commits_starting(db, "", limit))
    return list(found)[:limit]


def neighbouring_commit(db: Database, commit: str) -> str | None:
    """Returns the newest other commit that has a trusted result in one of this commit's series."""
    own = select_results(_R.series, commit=commit, status="trusted").distinct()
    with db.read() as connection:
        series_ids = connection.scalars(own.limit(_SERIES_TRIED)).all()
    query = select_results(_R.ended_at, _R.commit, status="trusted").where(IN_TREND)
    found = _newest_rows(db, query, series_ids, _NEWEST // _SERIES_TRIED).values()
    others = [(at, other) for rows in found for at, other in rows if other and other != commit]
    return str(max(others)[1]) if others else None


def replace_watches(db: Database, wanted: Iterable[Watch]) -> None:
    """Sets the watched series. One that stays keeps its clock, and its fastest schedule counts."""
    chosen = {each.series: each for each in sorted(wanted, key=lambda each: -each.every_s)}
    with db.write() as connection:
        query = select(watches.c.series, watches.c.since, watches.c.reported_at)
        before = {row["series"]: dict(row) for row in connection.execute(query).mappings()}
        fresh = {"since": now(connection), "reported_at": None}
        connection.execute(delete(watches))
        for watch in chosen.values():
            connection.execute(insert(watches), before.get(watch.series, fresh) | watch._asdict())


def list_watches(db: Database) -> list[Watch]:
    with db.read() as connection:
        query = select(*(watches.c[name] for name in Watch._fields))
        return [Watch(*row) for row in connection.execute(query)]


def silent(db: Database) -> list[Silence]:
    query = select(watches, _S.last_trusted_at).outerjoin(series, _S.id == watches.c.series)
    with db.read() as connection:
        at, rows = now(connection), connection.execute(query.order_by(watches.c.title)).all()
    return [
        Silence(
            series=row.series,
            title=row.title,
            deployment=row.deployment,
            every_s=row.every_s,
            silent_s=at - heard_at,
            reported=(row.reported_at or 0) > heard_at,
        )
        for row in rows
        if at - (heard_at := max(row.since, row.last_trusted_at or 0))
        > SILENT_AFTER_PERIODS * row.every_s
    ]


def mark_reported(db: Database, series_ids: Iterable[str]) -> None:
    with db.write() as connection:
        chosen = update(watches).where(watches.c.series.in_(list(series_ids)))
        connection.execute(chosen.values(reported_at=now(connection)))


def _series(db: Database, query: Query) -> list[Series]:
    with db.read() as connection:
        return [Series(**row) for row in connection.execute(query).mappings()]


def _points(db: Database, query: Query) -> dict[str, Point]:
    with db.read() as connection:
        return {row.id: _point(row) for row in connection.execute(query)}


def _point(row: Sequence[Any]) -> Point:
    return Point.model_validate(dict(zip(_FIELDS, row, strict=True)))


def _newest_rows(
    db: Database, query: Query, series_ids: Iterable[str], limit: int | None
) -> dict[str, Sequence[Any]]:
    """Runs a query for each series, and returns its last rows, oldest first."""
    query = query.where(_R.series == bindparam("each")).order_by(_R.ended_at.desc()).limit(limit)
    with db.read() as connection:
        return {each: connection.execute(query, {"each": each}).all()[::-1] for each in series_ids}
