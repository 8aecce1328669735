"""What was asked of each run, so that it can be resumed and its page found."""

from sqlalchemy import insert, select, update

from coldlap.core.errors import InputError
from coldlap.core.job import Request
from coldlap.store.database import Database, now
from coldlap.store.schema import runs


def save_run(db: Database, run: str, request: Request, url: str | None = None) -> None:
    with db.write() as connection:
        if not connection.scalar(select(runs.c.id).where(runs.c.id == run)):
            row = {"id": run, "request": request.model_dump(mode="json"), "url": url}
            connection.execute(insert(runs).values(started_at=now(connection), **row))
        elif url:
            connection.execute(update(runs).where(runs.c.id == run).values(url=url))


def request_of(db: Database, run: str) -> Request:
    with db.read() as connection:
        request = connection.scalar(select(runs.c.request).where(runs.c.id == run))
    if request is None:
        raise InputError(f"No run has the id {run!r}. `coldlap results --json` shows run ids.")
    return Request.model_validate(request)


def url_of(db: Database, run: str) -> str | None:
    """The run's page in Prefect's UI, if a lasting server ran it."""
    with db.read() as connection:
        url: str | None = connection.scalar(select(runs.c.url).where(runs.c.id == run))
    return url
