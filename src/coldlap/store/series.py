"""The list of series, kept up as results arrive, and the points of each."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, insert, or_, select, update

from coldlap.core.result import Result
from coldlap.core.series import Point, Series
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
