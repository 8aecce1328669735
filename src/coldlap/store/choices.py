"""The answers of `choose`."""

from sqlalchemy import Column, Double, Table, Text, delete, insert, select

from coldlap.experiments.choose.answer import Choice
from coldlap.store.database import Database
from coldlap.store.schema import metadata

choices = Table(
    "choices",
    metadata,
    Column("id", Text, primary_key=True),
    Column("ended_at", Double, nullable=False, index=True),
    Column("model", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("document", Text, nullable=False),
)


def save_choice(db: Database, choice: Choice) -> None:
    row = choice.model_dump(include={"id", "model", "answer"})
    row |= {"ended_at": choice.ended_at.timestamp(), "document": choice.model_dump_json()}
    with db.write() as connection:
        connection.execute(delete(choices).where(choices.c.id == choice.id))
        connection.execute(insert(choices), row)


def find_choice(db: Database, choice_id: str) -> Choice | None:
    with db.read() as connection:
        document = connection.scalar(select(choices.c.document).where(choices.c.id == choice_id))
    return Choice.model_validate_json(document) if document else None


def newest_choices(db: Database, limit: int) -> list[dict[str, object]]:
    """The id, time, model and answer of each."""
    query = select(choices.c.id, choices.c.ended_at, choices.c.model, choices.c.answer)
    with db.read() as connection:
        rows = connection.execute(query.order_by(choices.c.ended_at.desc()).limit(limit))
        return list(map(dict, rows.mappings()))
