"""The list of series, kept up as results arrive, and the points of each."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, insert, select, update

from coldlap.core.result import Result
from coldlap.core.series import Point, Series
from coldlap.store.database import Database
from coldlap.store.schema import results, series

_IDENTITY = {"model", "config", "weights", "pool", "clocks", "runtime", "params"}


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
) -> list[Point]:
    """Oldest first. A limit keeps the newest."""
    query = select(*(results.c[name] for name in Point.model_fields))
    query = query.where(results.c.series == series_id)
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
        grouped[result.series].append(result)
    query = select(series).where(series.c.id.in_(grouped))
    stored = {row["id"]: dict(row) for row in connection.execute(query).mappings()}
    for series_id, members in grouped.items():
        row = stored.get(series_id) or members[0].model_dump(include=_IDENTITY)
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
