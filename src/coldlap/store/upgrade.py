"""Brings a database to today's tables."""

from pathlib import Path

from sqlalchemy import inspect

from coldlap.core.errors import InputError
from coldlap.store.database import Database

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "coldlap_version"
"""Not Alembic's usual name, so that the store can share a database with Prefect."""


def upgrade(db: Database) -> None:
    # Each migration's file begins with its revision, which spares most commands Alembic's import.
    known = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    found = revision_of(db)
    if found == known[-1]:
        return
    if found and found not in known:
        raise InputError(
            f"The store {db.name} has format {found}, and this coldlap knows up to {known[-1]}. "
            "It was left untouched. Upgrade coldlap to open it."
        )
    from alembic import command
    from alembic.config import Config

    with db.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")


def revision_of(db: Database) -> str | None:
    with db.read() as connection:
        if not inspect(connection).has_table(VERSION_TABLE):
            return None
        found: str | None = connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").scalar()
    return found
