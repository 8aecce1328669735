"""Stores results and reads them back."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, insert, literal, select

from coldlap.core.errors import InputError
from coldlap.core.lap import Lap
from coldlap.core.result import Result, Status
from coldlap.store.database import Database
from coldlap.store.schema import results, series
from coldlap.store.series import advance_series

LAPS = TypeAdapter(tuple[Lap, ...])
_BATCH = 500


def save_results(db: Database, batch: Iterable[Result]) -> int:
    """Stores those whose ids are new, and says how many that was."""
    remaining, added = iter(batch), 0
    while chunk := list(islice(remaining, _BATCH)):
        with db.write() as connection:
            added += add_results(connection, chunk)
    return added


def add_results(connection: Connection, batch: Sequence[Result]) -> int:
    new = {result.id: result for result in reversed(batch)}
    for stored in stored_ids(connection, new):
        del new[stored]
    if new:
        rows = [_row(result) for result in new.values()]
        connection.execute(insert(results), rows)
        advance_series(connection, list(new.values()))
    return len(new)


def stored_ids(connection: Connection, ids: Collection[str]) -> set[str]:
    return set(connection.scalars(select(results.c.id).where(results.c.id.in_(ids))))


def find_result(db: Database, result_id: str) -> Result | None:
    with db.read() as connection:
        query = select(results.c.document, results.c.laps).where(results.c.id == result_id)
        row = connection.execute(query).first()
    return _result(row) if row else None


def get_result(db: Database, result_id: str) -> Result:
    if result := find_result(db, result_id):
        return result
    raise InputError(f"No result has the id {result_id!r}. `coldlap results` lists the ids.")


def iter_results(
    db: Database,
    *,
    models: Sequence[str] | None = None,
    pools: Sequence[str] | None = None,
    series_id: str | None = None,
    run: str | None = None,
    commit: str | None = None,
    status: Status | None = None,
    since: datetime | None = None,
    limit: int | None = None,
    laps: bool = True,
) -> Iterator[Result]:
    """Matching results, oldest first. A limit keeps the newest."""
    chosen = select(results.c.id, results.c.ended_at, results.c.document)
    chosen = chosen.add_columns((results.c.laps if laps else literal("[]")).label("laps"))
    for column, names in ((series.c.model, models), (series.c.pool, pools)):
        if names is not None:
            chosen = chosen.where(
                results.c.series.in_(select(series.c.id).where(column.in_(names)))
            )
    wanted = {"series": series_id, "run": run, "commit": commit}
    chosen = chosen.where(*(results.c[key] == value for key, value in wanted.items() if value))
    if status:
        # Nearly all are measured, so that status must not draw SQLite to its index.
        stored = results.c.status + "" if status == "measured" else results.c.status
        chosen = chosen.where(stored == status)
    if since:
        chosen = chosen.where(results.c.ended_at >= since.timestamp())
    if limit is not None:
        chosen = chosen.order_by(results.c.ended_at.desc()).limit(limit)
    found = chosen.subquery()
    query = select(found.c.document, found.c.laps).order_by(found.c.ended_at, found.c.id)
    with db.read() as connection:
        yield from map(_result, connection.execute(query.execution_options(yield_per=_BATCH)))


def _row(result: Result) -> dict[str, object]:
    return {
        "id": result.id,
        "run": result.run,
        "series": result.series,
        "ended_at": result.ended_at.timestamp(),
        "status": result.status,
        "trusted": result.trusted,
        "device": result.device,
        "commit": result.commit,
        "program_sha256": result.program.sha256 if result.program else None,
        "build_sha256": result.build.sha256 if result.build else None,
        "metrics": {name: estimate.model_dump() for name, estimate in result.metrics.items()},
        "document": result.model_dump_json(exclude={"laps"}, exclude_defaults=True),
        "laps": LAPS.dump_json(result.laps, exclude_defaults=True).decode(),
    }


def _result(row: Row[Any, Any]) -> Result:
    return Result.model_validate_json(row.document).but(laps=LAPS.validate_json(row.laps))
