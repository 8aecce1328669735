"""Prunes old raw samples, which are most of a store's size."""

from statistics import median

from sqlalchemy import select, update

from coldlap.core.lap import Lap
from coldlap.store.database import Database
from coldlap.store.results import LAPS
from coldlap.store.schema import results
from coldlap.system.clock import now, pause

_BATCH = 200


def prune_samples(db: Database, older_than_s: float) -> int:
    """Each old lap keeps its median and its conditions, so no figure changes. Counts results."""
    due = select(results.c.id, results.c.laps).where(
        results.c.ended_at < now().timestamp() - older_than_s,
        results.c.laps != "[]",
        results.c.laps.not_like('%"pruned_samples":%'),
    )
    pruned, after = 0, ""
    while True:
        pause()
        with db.read() as connection:
            rows = connection.execute(
                due.where(results.c.id > after).order_by(results.c.id).limit(_BATCH)
            ).all()
        if not rows:
            return pruned
        with db.write() as connection:
            for row in rows:
                laps = tuple(map(_thinned, LAPS.validate_json(row.laps)))
                unchanged = update(results).where(
                    results.c.id == row.id, results.c.laps == row.laps
                )
                connection.execute(
                    unchanged.values(laps=LAPS.dump_json(laps, exclude_defaults=True).decode())
                )
        pruned, after = pruned + len(rows), rows[-1].id


def _thinned(lap: Lap) -> Lap:
    samples = lap.samples_ms
    return lap.but(samples_ms=(median(samples),), warmup_ms=(), pruned_samples=len(samples))
