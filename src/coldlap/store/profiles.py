"""Profiles. Their laps are slowed by tracing, so they are kept apart from results and series."""

from sqlalchemy import Column, Double, Table, Text, delete, insert, select

from coldlap.experiments.profile.answer import Profile
from coldlap.store.database import Database
from coldlap.store.schema import metadata

profiles = Table(
    "profiles",
    metadata,
    Column("id", Text, primary_key=True),
    Column("ended_at", Double, nullable=False, index=True),
    Column("document", Text, nullable=False),
)


def save_profile(db: Database, profile: Profile) -> None:
    row = {
        "id": profile.id,
        "ended_at": profile.ended_at.timestamp(),
        "document": profile.model_dump_json(exclude_defaults=True),
    }
    with db.write() as connection:
        # A run that is retried keeps its id.
        connection.execute(delete(profiles).where(profiles.c.id == profile.id))
        connection.execute(insert(profiles), row)


def find_profile(db: Database, profile_id: str) -> Profile | None:
    with db.read() as connection:
        document = connection.scalar(select(profiles.c.document).where(profiles.c.id == profile_id))
    return Profile.model_validate_json(document) if document else None


def latest_profiles(db: Database, limit: int, offset: int = 0) -> list[Profile]:
    """Newest first."""
    query = select(profiles.c.document).order_by(profiles.c.ended_at.desc())
    with db.read() as connection:
        documents = connection.scalars(query.limit(limit).offset(offset)).all()
    return list(map(Profile.model_validate_json, documents))
