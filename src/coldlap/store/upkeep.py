"""Backs the store up, restores it, removes results, and prunes old raw samples."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, MetaData, Table, delete, func, insert, select, update

from coldlap.core.change import Change
from coldlap.core.errors import InputError
from coldlap.core.lap import Lap
from coldlap.store.database import VERSION_TABLE, Database, revision_of, upgrade
from coldlap.store.results import LAPS, select_results, stored_ids
from coldlap.store.schema import answers, changes, results, series, waiters
from coldlap.system.clock import now, pause
from coldlap.system.files import replacing

_BATCH = 2000

_PRUNED_AT_ONCE = 200

Counts = dict[str, int]
"""The rows copied, by table."""


def back_up(db: Database, file: Path) -> Counts:
    """Writes the store as of one moment to a SQLite file. Runs may go on meanwhile."""
    if file.exists() or file.is_symlink():
        raise InputError(f"{file} exists, and is not overwritten. Name a new file.")
    with replacing(file) as scratch, closing(_sqlite(scratch)) as backup:
        if db.is_sqlite:
            return _vacuum(db, scratch, backup)
        upgrade(backup)
        return _copy(db, backup, _tables(backup))


def restore(db: Database, file: Path) -> Counts:
    """Copies a backup into an empty store. An older format is migrated on the way, in a copy."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            with file.open("rb") as opened:
                is_sqlite = opened.read(6) == b"SQLite"
            copy = shutil.copyfile(file, Path(folder, "backup.db"))
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
        if Path(f"{file}-wal").exists():
            raise InputError(
                f"{file} is a store in use. Restore from `coldlap store backup` of it."
            )
        with closing(_sqlite(copy)) as backup:
            if not is_sqlite or not revision_of(backup):
                raise InputError(
                    f"{file} is not a coldlap store. Give a file of `coldlap store backup`."
                )
            backup.name = str(file)
            upgrade(backup)
            return _copy(backup, db, _tables(backup))


def documents_holding(db: Database, text: str) -> Iterator[tuple[str, str]]:
    """Yields the id and JSON of each result that holds this text."""
    query = select_results(results.c.id, results.c.document)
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


def prune_samples(db: Database, older_than_s: float) -> int:
    """Cuts the samples of old laps to their median, which changes no figure. Counts results."""
    _prune(db, answers, older_than_s)
    return _prune(db, results, older_than_s)


def _mend_series(connection: Connection, series_id: str) -> None:
    newest = select_results(results.c.ended_at, results.c.id, series_id=series_id)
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


def _sqlite(file: Path) -> Database:
    return Database(f"sqlite:///{file.absolute()}")


def _tables(db: Database) -> list[Table]:
    """Lists the tables of a SQLite store. A PostgreSQL database may hold others' tables too."""
    found = MetaData()
    with db.read() as connection:
        found.reflect(connection, only=lambda name, _: name not in (VERSION_TABLE, waiters.name))
    return found.sorted_tables


def _vacuum(source: Database, file: Path, target: Database) -> Counts:
    """SQLite's own copy writes each index in order. Row by row, a large store slows as it grows."""
    with source.read() as reading:
        reading.exec_driver_sql("VACUUM INTO ?", (str(file.absolute()),))
    with target.write() as writing:
        writing.execute(delete(waiters))
        return {
            table.name: writing.execute(select(func.count()).select_from(table)).scalar_one()
            for table in _tables(target)
        }


def _copy(source: Database, target: Database, tables: list[Table]) -> Counts:
    counts = dict.fromkeys((table.name for table in tables), 0)
    with source.snapshot() as reading, target.write() as writing:
        for table in tables:
            if writing.execute(select(table).limit(1)).first():
                raise InputError(
                    f"The store {target.name} already has {table.name}, and was left as it is. "
                    "Restore into a new COLDLAP_HOME or an empty database."
                )
            rows = reading.execute(select(table).execution_options(yield_per=_BATCH))
            for batch in rows.mappings().partitions():
                writing.execute(insert(table), [dict(row) for row in batch])
                counts[table.name] += len(batch)
            if not target.is_sqlite:
                _resume_numbering(writing, table)
    return counts


def _resume_numbering(connection: Connection, table: Table) -> None:
    """Continues the ids after the copied ones, since a new lease needs the highest token."""
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(select(func.setval(sequence, func.max(column))))
