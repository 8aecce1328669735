"""Copies a whole store: to a backup, from one, or between SQLite and PostgreSQL."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, MetaData, Table, delete, func, insert, select

from coldlap.core.errors import InputError
from coldlap.store.database import VERSION_TABLE, Database, revision_of, upgrade
from coldlap.store.schema import waiters
from coldlap.system.files import replacing

Counts = dict[str, int]
"""The rows copied, by table."""

_BATCH = 1000


def back_up(db: Database, file: Path) -> Counts:
    """The backup is a SQLite store, as of one moment. Runs may go on meanwhile."""
    if file.exists() or file.is_symlink():
        raise InputError(f"{file} exists, and is not overwritten. Name a new file.")
    with replacing(file) as scratch, closing(_sqlite(scratch)) as backup:
        if db.is_sqlite:
            return _vacuum(db, scratch, backup)
        upgrade(backup)
        return _copy(db, backup, _tables(backup))


def restore(db: Database, file: Path) -> Counts:
    """Into an empty store. A backup in an older format is migrated on the way, in a copy."""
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
                    f"{file} is no coldlap store. Give a file of `coldlap store backup`."
                )
            backup.name = str(file)
            upgrade(backup)
            return _copy(backup, db, _tables(backup))


def _sqlite(file: Path) -> Database:
    return Database(f"sqlite:///{file.absolute()}")


def _tables(db: Database) -> list[Table]:
    """Read from a SQLite store, since a PostgreSQL database may hold others' tables too."""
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
    """Above all, a new lease's token must be higher than every old one."""
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(select(func.setval(sequence, func.max(column))))
