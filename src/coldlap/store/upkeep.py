"""Removes results with what was derived from them, and prunes old raw samples."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, Table, delete, select, update

from coldlap.core.change import Change
from coldlap.core.lap import Lap
from coldlap.store.changes import changes, comparisons
from coldlap.store.database import Database
from coldlap.store.results import LAPS, stored_ids
from coldlap.store.schema import results, series
from coldlap.system.clock import now, pause

_BATCH = 2000


def documents_holding(db: Database, text: str) -> Iterator[tuple[str, str]]:
    """The id and JSON of each result that holds this text."""
    query = select(results.c.id, results.c.document)
    query = query.where(results.c.document.contains(text, autoescape=True))
    with db.read() as connection:
        for row in connection.execute(query.execution_options(yield_per=_BATCH)):
            yield row.id, row.document


def remove_results(db: Database, ids: Sequence[str]) -> int:
    removed = 0
    for start in range(0, len(ids), _BATCH):
        chosen = results.c.id.in_(ids[start : start + _BATCH])
        with db.write() as connection:
            touched = set(connection.scalars(select(results.c.series).where(chosen)))
            removed += connection.execute(delete(results).where(chosen)).rowcount
            for series_id in touched:
                _mend_series(connection, series_id)
                _mend_changes(connection, series_id)
    return removed


def _mend_series(connection: Connection, series_id: str) -> None:
    newest = select(results.c.ended_at, results.c.id).where(results.c.series == series_id)
    newest = newest.order_by(results.c.ended_at.desc()).limit(1)
    this = series.c.id == series_id
    if not (last := connection.execute(newest).first()):
        connection.execute(delete(series).where(this))
        return
    at, result = connection.execute(newest.where(results.c.trusted)).first() or (None, None)
    values = {"last_trusted_at": at, "last_trusted_result": result}
    connection.execute(
        update(series).where(this).values(last_at=last[0], last_result=last[1], **values)
    )


def _mend_changes(connection: Connection, series_id: str) -> None:
    judged = select(changes.c.document).where(changes.c.series == series_id)
    for change in map(Change.model_validate_json, connection.scalars(judged).all()):
        basis = {change.result, change.span.old, change.span.new}
        if basis - stored_ids(connection, basis):
            connection.execute(delete(changes).where(changes.c.id == change.id))


_PRUNED_AT_ONCE = 200


def prune_samples(db: Database, older_than_s: float) -> int:
    """Each old lap keeps its median and its conditions, so no figure changes. Counts results."""
    _prune(db, comparisons, older_than_s)
    return _prune(db, results, older_than_s)


def _prune(db: Database, table: Table, older_than_s: float) -> int:
    due = select(table.c.id, table.c.laps).where(
        table.c.ended_at < now().timestamp() - older_than_s,
        table.c.laps != "[]",
        table.c.laps.not_like('%"pruned_samples":%'),
    )
    pruned, after = 0, ""
    while True:
        pause()
        with db.read() as connection:
            rows = connection.execute(
                due.where(table.c.id > after).order_by(table.c.id).limit(_PRUNED_AT_ONCE)
            ).all()
        if not rows:
            return pruned
        with db.write() as connection:
            for row in rows:
                laps = tuple(map(_thinned, LAPS.validate_json(row.laps)))
                unchanged = update(table).where(table.c.id == row.id, table.c.laps == row.laps)
                connection.execute(
                    unchanged.values(laps=LAPS.dump_json(laps, exclude_defaults=True).decode())
                )
        pruned, after = pruned + len(rows), rows[-1].id


def _thinned(lap: Lap) -> Lap:
    values = dict(lap.figures)
    kept = {"samples_ms": (values.pop("latency_ms"),), "values": values}
    return lap.but(**kept, warmup_ms=(), queued_ms=(), pruned_samples=len(lap.samples_ms))
