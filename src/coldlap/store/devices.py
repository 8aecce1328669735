"""Each device's temperatures, what was learnt from them, and its last known state."""

from collections.abc import Iterable, Sequence

from sqlalchemy import (
    Column,
    Connection,
    Double,
    Index,
    Integer,
    Table,
    Text,
    delete,
    insert,
    select,
)

from coldlap.core.device import DeviceHistory, Reading, Sighting
from coldlap.core.words import DAY_S
from coldlap.store.database import Database
from coldlap.store.schema import metadata

KEPT_S = 7 * DAY_S

# The tables keep the names under which they were released.
units = Table(
    "units",
    metadata,
    Column("id", Text, primary_key=True),
    Column("document", Text, nullable=False),
)

unit_sightings = Table(
    "unit_sightings",
    metadata,
    Column("pool", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("document", Text, nullable=False),
)

unit_readings = Table(
    "unit_readings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("device", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("celsius", Double, nullable=False),
    Column("worked_s", Double, nullable=False),
    Index("ix_unit_readings_device", "device", "at"),
)


def history(connection: Connection, device: str) -> DeviceHistory:
    document = connection.scalar(select(units.c.document).where(units.c.id == device))
    return DeviceHistory.model_validate_json(document) if document else DeviceHistory(id=device)


def save_history(connection: Connection, new: DeviceHistory) -> None:
    connection.execute(delete(units).where(units.c.id == new.id))
    connection.execute(insert(units).values(id=new.id, document=new.model_dump_json()))


def readings(
    connection: Connection, device: str, since: float = 0, limit: int | None = None
) -> list[Reading]:
    """The latest readings, oldest first."""
    columns = unit_readings.c
    query = (
        select(columns.at, columns.celsius, columns.worked_s)
        .where(columns.device == device, columns.at >= since)
        .order_by(columns.at.desc())
        .limit(limit)
    )
    return [Reading(*row) for row in connection.execute(query)][::-1]


def add_reading(connection: Connection, device: str, reading: Reading) -> None:
    columns = unit_readings.c
    old = (columns.device == device) & (columns.at < reading.at - KEPT_S)
    connection.execute(delete(unit_readings).where(old))
    connection.execute(insert(unit_readings).values(device=device, **reading._asdict()))


def sightings(db: Database, pool: str | None = None) -> list[Sighting]:
    query = select(unit_sightings.c.document).order_by(unit_sightings.c.pool, unit_sightings.c.id)
    if pool:
        query = query.where(unit_sightings.c.pool == pool)
    with db.read() as connection:
        return [Sighting.model_validate_json(document) for document in connection.scalars(query)]


def save_sightings(
    connection: Connection, pool: str, seen: Sequence[Sighting], forget: Iterable[str] = ()
) -> None:
    replaced = [*forget, *(each.id for each in seen)]
    columns = unit_sightings.c
    connection.execute(delete(unit_sightings).where(columns.pool == pool, columns.id.in_(replaced)))
    for each in seen:
        row = {"pool": pool, "id": each.id, "document": each.model_dump_json()}
        connection.execute(insert(unit_sightings).values(row))
