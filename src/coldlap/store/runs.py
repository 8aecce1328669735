"""What each run was asked, so that it can be resumed, and which runs are under way."""

import time
from typing import Any

from sqlalchemy import delete, insert, select, update

from coldlap.core.errors import InputError
from coldlap.core.request import BaseRequest, Request
from coldlap.store.database import Database, now
from coldlap.store.schema import open_runs, runs
from coldlap.system.machine import has_died, this_process


def save_run(
    db: Database,
    run: str,
    request: BaseRequest,
    url: str | None = None,
    experiment: str = "benchmark",
) -> None:
    with db.write() as connection:
        if not connection.scalar(select(runs.c.id).filter_by(id=run)):
            row = {"id": run, "experiment": experiment, "request": request.model_dump(mode="json")}
            connection.execute(insert(runs).values(started_at=now(connection), url=url, **row))
        elif url:
            connection.execute(update(runs).filter_by(id=run).values(url=url))


def asked_in(db: Database, run: str, only: str | None = None) -> tuple[str, dict[str, Any]]:
    """The name of the run's experiment, which must be `only` if that is given, and its request."""
    with db.read() as connection:
        row = connection.execute(select(runs).filter_by(id=run)).first()
    if row is None:
        raise InputError(f"No run has the id {run!r}. `coldlap results --json` shows run ids.")
    if only not in (None, row.experiment):
        raise InputError(f"That is a run of {row.experiment}. Use `coldlap run --resume {run}`.")
    return row.experiment, row.request


def request_of(db: Database, run: str) -> Request:
    return Request.model_validate(asked_in(db, run, "benchmark")[1])


def url_of(db: Database, run: str) -> str | None:
    """The run's page in Prefect's UI, if a lasting server ran it."""
    with db.read() as connection:
        url: str | None = connection.scalar(select(runs.c.url).filter_by(id=run))
    return url


def begin_work(db: Database, run: str) -> None:
    # By this machine's clock, since the time is held against those of its files.
    row = {"id": run, "process": this_process(), "since": time.time()}
    with db.write() as connection:
        end_work(db, run)
        connection.execute(insert(open_runs), row)


def end_work(db: Database, run: str) -> None:
    with db.write() as connection:
        connection.execute(delete(open_runs).filter_by(id=run))


def abandoned_work(db: Database) -> list[str]:
    """The runs of this machine's dead processes."""
    with db.read() as connection:
        return [row.id for row in connection.execute(select(open_runs)) if has_died(row.process)]


def working_since(db: Database) -> float:
    """When the oldest run that is under way began, or infinity if there is none."""
    with db.read() as connection:
        rows = connection.execute(select(open_runs)).all()
    return min((row.since for row in rows if not has_died(row.process)), default=float("inf"))
