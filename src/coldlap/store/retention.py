"""Prunes old raw samples, which are most of a store's size."""

from sqlalchemy import Table, select, update

from coldlap.core.lap import Lap
from coldlap.store.database import Database
from coldlap.store.results import LAPS
from coldlap.store.schema import results
from coldlap.store.verdicts import comparisons
from coldlap.system.clock import now, pause

_BATCH = 200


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
                due.where(table.c.id > after).order_by(table.c.id).limit(_BATCH)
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
