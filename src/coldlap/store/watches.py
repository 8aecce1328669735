"""The series that schedules should feed, and which of them have gone silent."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import delete, insert, select, update

from coldlap.core.result import Silence
from coldlap.store.database import Database, now
from coldlap.store.schema import series, watches

SILENT_AFTER_PERIODS = 2.5
"""One missed run may be chance. By now a second is overdue."""


class Watch(NamedTuple):
    series: str
    title: str
    deployment: str
    every_s: float


def replace_watches(db: Database, wanted: Iterable[Watch]) -> None:
    """A series that was watched before keeps its clock. Of two schedules, the faster counts."""
    chosen = {each.series: each for each in sorted(wanted, key=lambda each: -each.every_s)}
    with db.write() as connection:
        query = select(watches.c.series, watches.c.since, watches.c.reported_at)
        before = {row["series"]: dict(row) for row in connection.execute(query).mappings()}
        fresh = {"since": now(connection), "reported_at": None}
        connection.execute(delete(watches))
        for watch in chosen.values():
            connection.execute(insert(watches), before.get(watch.series, fresh) | watch._asdict())


def silent(db: Database) -> list[Silence]:
    query = select(watches, series.c.last_trusted_at).outerjoin(
        series, series.c.id == watches.c.series
    )
    with db.read() as connection:
        at, rows = now(connection), connection.execute(query.order_by(watches.c.title)).all()
    return [
        Silence(
            series=row.series,
            title=row.title,
            deployment=row.deployment,
            every_s=row.every_s,
            silent_s=at - heard_at,
            reported=(row.reported_at or 0) > heard_at,
        )
        for row in rows
        if at - (heard_at := max(row.since, row.last_trusted_at or 0))
        > SILENT_AFTER_PERIODS * row.every_s
    ]


def mark_reported(db: Database, series_ids: Iterable[str]) -> None:
    with db.write() as connection:
        chosen = update(watches).where(watches.c.series.in_(list(series_ids)))
        connection.execute(chosen.values(reported_at=now(connection)))
