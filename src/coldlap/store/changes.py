"""Comparisons, finished or still being measured, and the changes that were judged."""

from collections.abc import Callable
from datetime import datetime

from sqlalchemy import Column, Double, Table, Text, delete, insert, select, update

from coldlap.core.change import Change
from coldlap.core.comparison import Comparison, Purpose
from coldlap.store import jobs
from coldlap.store.database import Database
from coldlap.store.results import LAPS
from coldlap.store.schema import metadata
from coldlap.system.machine import has_died, this_process

comparisons = Table(
    "comparisons",
    metadata,
    Column("id", Text, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("ended_at", Double, nullable=False, index=True),
    Column("document", Text, nullable=False),
    Column("commit", Text),
    # Set until it is finished. Its laps are in `open_laps` meanwhile.
    Column("process", Text),
    Column("laps", Text, nullable=False, server_default="[]"),
)
_FINISHED = comparisons.c.process.is_(None)

changes = Table(
    "changes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("series", Text, nullable=False, index=True),
    Column("at", Double, nullable=False, index=True),
    Column("document", Text, nullable=False),
)


def save_comparison(db: Database, comparison: Comparison, *, finished: bool = True) -> None:
    row = {
        "id": comparison.id,
        "purpose": comparison.purpose,
        "ended_at": comparison.ended_at.timestamp(),
        "document": comparison.model_dump_json(exclude={"laps"}, exclude_defaults=True),
        "commit": comparison.commit,
        "process": None if finished else this_process(),
        "laps": LAPS.dump_json(comparison.laps, exclude_defaults=True).decode(),
    }
    with db.write() as connection:
        connection.execute(delete(comparisons).where(comparisons.c.id == comparison.id))
        connection.execute(insert(comparisons), row)
        if finished:
            jobs.forget(db, comparison.id)


def discard_unfinished(db: Database, comparison_id: str) -> None:
    with db.write() as connection:
        connection.execute(delete(comparisons).where(comparisons.c.id == comparison_id, ~_FINISHED))
        jobs.forget(db, comparison_id)


def unfinished_comparisons(db: Database, *, job: str | None = None) -> list[Comparison]:
    """The one with this id, or else those of this machine's dead processes."""
    query = select(comparisons.c.id, comparisons.c.process, comparisons.c.document)
    with db.read() as connection:
        rows = connection.execute(query.where(~_FINISHED)).all()
    wanted = (row for row in rows if (row.id == job if job else has_died(row.process)))
    return [Comparison.model_validate_json(row.document) for row in wanted]


def find_comparison(db: Database, comparison_id: str) -> Comparison | None:
    query = select(comparisons.c.document, comparisons.c.laps)
    with db.read() as connection:
        row = connection.execute(query.where(comparisons.c.id == comparison_id, _FINISHED)).first()
    if row is None:
        return None
    return Comparison.model_validate_json(row.document).but(laps=LAPS.validate_json(row.laps))


def list_comparisons(
    db: Database,
    *,
    purpose: Purpose = "asked",
    since: datetime | None = None,
    commit: str | None = None,
    limit: int | None = None,
) -> list[Comparison]:
    """Newest first, without their laps. `commit` may be the start of one."""
    query = select(comparisons.c.document).where(comparisons.c.purpose == purpose, _FINISHED)
    if since:
        query = query.where(comparisons.c.ended_at >= since.timestamp())
    if commit:
        query = query.where(comparisons.c.commit.startswith(commit, autoescape=True))
    with db.read() as connection:
        documents = connection.scalars(query.order_by(comparisons.c.ended_at.desc()).limit(limit))
        return [Comparison.model_validate_json(document) for document in documents]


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
