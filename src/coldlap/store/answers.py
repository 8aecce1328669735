"""The answers of all experiments, and the jobs of runs that have no answer yet."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from sqlalchemy import delete, insert, select

from coldlap.core.answer import Answer, Measured
from coldlap.core.lap import Lap
from coldlap.store import jobs
from coldlap.store.database import Database
from coldlap.store.results import LAPS
from coldlap.store.schema import answers, measurements

A = TypeVar("A", bound=Answer)


class Listed(NamedTuple):
    id: str
    experiment: str
    ended_at: float
    title: str


def save_answer(db: Database, answer: Answer, laps: Sequence[Lap], purpose: str = "asked") -> None:
    """It takes the place of an earlier try's answer. Only one that was asked for is listed."""
    laps = dict(answer)["laps"] if _has_laps(type(answer)) else laps
    row = {
        "id": answer.id,
        "experiment": answer.experiment,
        "purpose": purpose,
        "ended_at": answer.ended_at.timestamp(),
        "commit": answer.commit,
        "title": answer.title,
        "document": answer.model_dump_json(exclude={"laps"} if _has_laps(type(answer)) else None),
        "laps": LAPS.dump_json(tuple(laps), exclude_defaults=True).decode(),
    }
    with db.write() as connection:
        connection.execute(delete(answers).where(answers.c.id == answer.id))
        connection.execute(insert(answers), row)


def find_answer(db: Database, kind: type[A], answer_id: str) -> A | None:
    query = select(answers.c.document, answers.c.laps).filter_by(experiment=kind.experiment)
    with db.read() as connection:
        row = connection.execute(query.filter_by(id=answer_id)).first()
    answer = row and kind.model_validate_json(row.document)
    return (
        answer.but(laps=LAPS.validate_json(row.laps))
        if row and answer and _has_laps(kind)
        else answer
    )


def list_answers(
    db: Database,
    kind: type[A],
    *,
    purpose: str = "asked",
    since: datetime | None = None,
    commit: str | None = None,
    limit: int | None = None,
) -> list[A]:
    """Newest first, without their laps. `commit` may be the start of one."""
    query = select(answers.c.document).filter_by(experiment=kind.experiment, purpose=purpose)
    if since:
        query = query.where(answers.c.ended_at >= since.timestamp())
    if commit:
        query = query.where(answers.c.commit.startswith(commit, autoescape=True))
    with db.read() as connection:
        documents = connection.scalars(query.order_by(answers.c.ended_at.desc()).limit(limit))
        return list(map(kind.model_validate_json, documents))


def titles(
    db: Database,
    *,
    ids: Collection[str] | None = None,
    experiments: Collection[str] | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Listed]:
    """Those with these ids, or else those that were asked for. The newest comes first."""
    query = select(*(answers.c[name] for name in Listed._fields))
    query = query.filter_by(purpose="asked") if ids is None else query.where(answers.c.id.in_(ids))
    if experiments is not None:
        query = query.where(answers.c.experiment.in_(experiments))
    query = query.order_by(answers.c.ended_at.desc()).limit(limit).offset(offset)
    with db.read() as connection:
        return [Listed(*row) for row in connection.execute(query)]


def save_measured(db: Database, run: str, number: int, measured: Measured) -> None:
    """Stores all but its laps, which were stored as they ended."""
    document = measured.model_dump_json(exclude={"laps", "earlier_laps"})
    with db.write() as connection:
        connection.execute(delete(measurements).filter_by(id=measured.id))
        row = {"id": measured.id, "run": run, "number": number, "document": document}
        connection.execute(insert(measurements), row)


def measured_in(db: Database, run: str) -> list[Measured]:
    """The jobs of a run that has not ended well, in the order in which they began."""
    query = select(measurements.c.document).filter_by(run=run).order_by(measurements.c.number)
    with db.read() as connection:
        found = list(map(Measured.model_validate_json, connection.scalars(query)))
    return [each.with_laps(jobs.laps_of(db, each.id)) for each in found]


def forget_measured(db: Database, run: str) -> None:
    with db.write() as connection:
        for job in connection.scalars(select(measurements.c.id).filter_by(run=run)).all():
            jobs.forget(db, job)
        connection.execute(delete(measurements).filter_by(run=run))


def _has_laps(kind: type[Answer]) -> bool:
    """Whether the answer holds its laps itself. They are stored apart, so that lists are quick."""
    field = kind.model_fields.get("laps")
    return bool(field and field.annotation == tuple[Lap, ...])
