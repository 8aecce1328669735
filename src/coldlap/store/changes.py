"""The changes that were judged."""

from collections.abc import Callable

from sqlalchemy import Column, Double, Table, Text, insert, select, update

from coldlap.core.change import Change
from coldlap.store.database import Database
from coldlap.store.schema import metadata

changes = Table(
    "changes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("series", Text, nullable=False, index=True),
    Column("at", Double, nullable=False, index=True),
    Column("document", Text, nullable=False),
)


def list_changes(db: Database, *, series_id: str | None = None) -> list[Change]:
    """Oldest first."""
    query = select(changes.c.document).order_by(changes.c.at, changes.c.id)
    if series_id:
        query = query.where(changes.c.series == series_id)
    with db.read() as connection:
        return [Change.model_validate_json(document) for document in connection.scalars(query)]


def amend_change(
    db: Database, change: Change, amend: Callable[[Change], Change | None]
) -> Change | None:
    """Applies `amend` to the stored change, or to this one if it is new, in one transaction.

    So of two processes that race, the second sees what the first did. None leaves it as it is.
    """
    this = changes.c.id == change.id
    with db.write() as connection:
        stored = connection.scalar(select(changes.c.document).where(this))
        amended = amend(Change.model_validate_json(stored) if stored else change)
        if amended:
            row = {
                "id": change.id,
                "series": amended.series,
                "at": amended.at.timestamp(),
                "document": amended.model_dump_json(exclude_defaults=True),
            }
            connection.execute(update(changes).where(this) if stored else insert(changes), row)
    return amended
