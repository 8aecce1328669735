"""Jobs under way: their laps are stored as they come, and each ends in exactly one result."""

from collections.abc import Mapping, Sequence

from sqlalchemy import delete, insert, select, update

from coldlap.core.lap import Lap
from coldlap.core.lease import Lease
from coldlap.core.result import Result
from coldlap.store.database import Database
from coldlap.store.leases import require_live
from coldlap.store.outbox import add_to_outbox
from coldlap.store.results import add_results
from coldlap.store.schema import open_jobs, open_laps, results
from coldlap.system.machine import has_died, this_process


def open_all(db: Database, outlines: Sequence[Result]) -> None:
    """Records what each job's result would say of it if nothing more became known."""
    rows = [
        {
            "id": each.id,
            "run": each.run,
            "process": this_process(),
            "outline": each.model_dump_json(),
        }
        for each in outlines
    ]
    with db.write() as connection:
        connection.execute(delete(open_jobs).where(open_jobs.c.id.in_([row["id"] for row in rows])))
        if rows:
            connection.execute(insert(open_jobs), rows)


def add_lap(db: Database, job: str | None, lap: Lap, lease: Lease | None) -> None:
    """Refused with `LeaseLostError` once the lease has ended. With no job, only that is checked."""
    with db.write() as connection:
        if lease:
            require_live(connection, lease)
        if job:
            connection.execute(insert(open_laps).values(job=job, lap=lap.model_dump_json()))


def update_outline(db: Database, outline: Result) -> None:
    with db.write() as connection:
        this_job = update(open_jobs).where(open_jobs.c.id == outline.id)
        connection.execute(this_job.values(outline=outline.model_dump_json()))


def laps_of(db: Database, job: str) -> tuple[Lap, ...]:
    query = select(open_laps.c.lap).where(open_laps.c.job == job).order_by(open_laps.c.id)
    with db.read() as connection:
        return tuple(map(Lap.model_validate_json, connection.scalars(query)))


def unfinished(db: Database, *, run: str | None = None, process: str | None = None) -> list[Result]:
    wanted = {"run": run, "process": process}
    query = select(open_jobs.c.outline)
    query = query.where(*(open_jobs.c[key] == value for key, value in wanted.items() if value))
    with db.read() as connection:
        return list(map(Result.model_validate_json, connection.scalars(query)))


def is_open(db: Database, job: str) -> bool:
    with db.read() as connection:
        return connection.scalar(select(open_jobs.c.id).where(open_jobs.c.id == job)) is not None


def abandoned(db: Database) -> list[Result]:
    """The open jobs of this machine's dead processes."""
    with db.read() as connection:
        processes = connection.scalars(select(open_jobs.c.process).distinct()).all()
    return [job for each in filter(has_died, processes) for job in unfinished(db, process=each)]


def close(db: Database, result: Result, files: Mapping[str, bytes]) -> None:
    """Stores the result and queues its files for upload, both or neither.

    It takes the place of an earlier try's failure, and never of a measurement.
    """
    with db.write() as connection:
        earlier = (results.c.id == result.id) & (results.c.status != "measured")
        connection.execute(delete(results).where(earlier))
        if add_results(connection, [result]):
            add_to_outbox(connection, result.run, files)
        forget(db, result.id)


def forget(db: Database, job: str) -> None:
    with db.write() as connection:
        connection.execute(delete(open_laps).where(open_laps.c.job == job))
        connection.execute(delete(open_jobs).where(open_jobs.c.id == job))
