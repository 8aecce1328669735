"""The list of series, kept up as results arrive, the search in it, and the points of each."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, exists, func, insert, or_, select, update

from coldlap.core.result import Point, Result, Series
from coldlap.store.database import Database
from coldlap.store.schema import IN_TREND, results, series

_IDENTITY = {"model", "config", "weights", "pool", "clocks", "runtime", "params"}
_MAIN_BRANCHES = (None, "main", "master", "trunk")


def list_series(db: Database) -> list[Series]:
    query = select(series).order_by(series.c.model, series.c.config, series.c.pool, series.c.id)
    with db.read() as connection:
        return [Series(**row) for row in connection.execute(query).mappings()]


def points_of(
    db: Database,
    series_id: str,
    *,
    trusted_only: bool = False,
    since: float | None = None,
    limit: int | None = None,
    also: Collection[str] = (),
) -> list[Point]:
    """The trend, oldest first, and `also` these results. A limit keeps the newest."""
    query = select(*(results.c[name] for name in Point.model_fields))
    query = query.where(results.c.series == series_id, or_(IN_TREND, results.c.id.in_(also)))
    if trusted_only:
        query = query.where(results.c.trusted)
    if since is not None:
        query = query.where(results.c.ended_at >= since)
    with db.read() as connection:
        rows = connection.execute(query.order_by(results.c.ended_at.desc()).limit(limit))
        return [Point(**row) for row in rows.mappings()][::-1]


def latest_trusted_programs(db: Database) -> set[str]:
    """The hashes that a later comparison would need as its old side."""
    query = select(results.c.program_sha256).join(
        series, series.c.last_trusted_result == results.c.id
    )
    with db.read() as connection:
        return set(filter(None, connection.scalars(query)))


def advance_series(connection: Connection, added: Sequence[Result]) -> None:
    """Records the newest result of each series. Imported history may arrive in any order."""
    grouped: dict[str, list[Result]] = defaultdict(list)
    for result in sorted(added, key=lambda result: result.ended_at):
        if branch := _other_branch(connection, result):
            this = update(results).where(results.c.id == result.id)
            connection.execute(this.values(other_branch=branch))
        else:
            grouped[result.series].append(result)
    query = select(series).where(series.c.id.in_(grouped))
    stored = {row["id"]: dict(row) for row in connection.execute(query).mappings()}
    for series_id, members in grouped.items():
        row = stored.get(series_id) or members[0].model_dump(include=_IDENTITY)
        if row.get("last_trusted_result") in _give_way_to_main(connection, members):
            row |= {"last_trusted_at": None, "last_trusted_result": None}
        for result in members:
            at = result.ended_at.timestamp()
            row["simulated"] = row.get("simulated") or result.simulated
            if at >= row.get("last_at", at):
                row |= {"last_at": at, "last_result": result.id}
            if result.trusted and at >= (row.get("last_trusted_at") or at):
                row |= {"last_trusted_at": at, "last_trusted_result": result.id}
        if series_id in stored:
            connection.execute(update(series).where(series.c.id == series_id), row)
        else:
            connection.execute(insert(series), {"id": series_id, **row})


def _other_branch(connection: Connection, result: Result) -> str | None:
    """A series follows the usual main branches, and whichever branch it began on."""
    # An import has no build, and says by itself which of its rows belong together.
    if (branch := _branch_of(result)) in _MAIN_BRANCHES or not result.build:
        return None
    return None if branch == _first_branch(connection, result.series) else branch


def _give_way_to_main(connection: Connection, added: Sequence[Result]) -> list[str]:
    """Takes the branch that a series began on out of its trend, once a main branch is measured.

    Results with no branch do this only to a pull request, which is never the branch to follow.
    """
    series_id, branches = added[0].series, {_branch_of(each) for each in added if each.build}
    mains = branches.intersection(_MAIN_BRANCHES)
    if not mains or (first := _first_branch(connection, series_id)) in _MAIN_BRANCHES:
        return []
    if not any(mains) and not re.match(r"(refs/)?pull/|\d+/merge$", first or ""):
        return []
    query = select(results.c.document).where(results.c.series == series_id, IN_TREND)
    stored = map(Result.model_validate_json, connection.scalars(query).all())
    ids = [each.id for each in stored if each.build and _branch_of(each) == first]
    for each in ids:
        connection.execute(update(results).where(results.c.id == each).values(other_branch=first))
    return ids


def _first_branch(connection: Connection, series_id: str) -> str | None:
    query = select(results.c.document).where(results.c.series == series_id, IN_TREND)
    first = connection.execute(query.order_by(results.c.ended_at).limit(1)).scalar_one()
    return _branch_of(Result.model_validate_json(first))


def _branch_of(result: Result) -> str | None:
    return (result.labels.branch or "").removeprefix("refs/heads/") or None


_S = series.c
_FAMILY = (_S.model, _S.config, _S.pool, _S.weights, _S.clocks, _S.runtime)


class Family(NamedTuple):
    """Series that differ in their parameters alone."""

    member: Series
    size: int


def find_series(db: Database, ids: Iterable[str]) -> dict[str, Series]:
    return {each.id: each for each in _read(db, select(series).where(_S.id.in_(list(ids))))}


def matching(search: str = "", **equal: str | None) -> list[ColumnElement[bool]]:
    """Each word of `search` is part of the model or the config. An empty value asks nothing."""
    words = [
        or_(*(column.icontains(word, autoescape=True) for column in (_S.model, _S.config)))
        for word in search.split()
    ]
    return [*words, *(_S[name] == value for name, value in equal.items() if value)]


def measured_at(commit: str) -> ColumnElement[bool]:
    return exists().where(results.c.commit == commit, results.c.series == _S.id)


def series_where(
    db: Database,
    wanted: Sequence[ColumnElement[bool]],
    offset: int = 0,
    limit: int | None = None,
    *,
    last_runtime: str | None = None,
) -> list[Series]:
    """By pool, model and config. The series of `last_runtime` come after all others."""
    first = [_S.runtime == last_runtime] if last_runtime else []
    query = select(series).where(*wanted).order_by(*first, _S.pool, _S.model, _S.config, _S.id)
    return _read(db, query.offset(offset).limit(limit))


def count_series(db: Database, wanted: Sequence[ColumnElement[bool]] = ()) -> int:
    with db.read() as connection:
        return connection.scalar(select(func.count()).select_from(series).where(*wanted)) or 0


def names_of(db: Database, column: str) -> list[str]:
    """Every pool, config or runtime that has a result."""
    with db.read() as connection:
        return sorted(connection.scalars(select(_S[column]).distinct()))


def commonest(db: Database, column: str) -> list[str]:
    """The same names, that with the most series first."""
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


def _read(db: Database, query: Select[*tuple[object, ...]]) -> list[Series]:
    with db.read() as connection:
        return [Series(**row) for row in connection.execute(query).mappings()]
