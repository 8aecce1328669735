"""Finds series among many. Read-only."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, exists, func, or_, select

from coldlap.core.series import Series
from coldlap.store.database import Database
from coldlap.store.schema import results, series

_S = series.c
_FAMILY = (_S.model, _S.config, _S.pool, _S.weights, _S.clocks, _S.runtime)


class Family(NamedTuple):
    """Series that differ in their parameters alone."""

    member: Series
    size: int


def find_series(db: Database, ids: Iterable[str]) -> dict[str, Series]:
    return {each.id: each for each in _read(db, select(series).where(_S.id.in_(list(ids))))}


def matching(search: str = "", **equal: str | None) -> list[ColumnElement[bool]]:
    """Each word of `search` is part of the model or the config. An empty value asks nothing."""
    words = [
        or_(*(column.icontains(word, autoescape=True) for column in (_S.model, _S.config)))
        for word in search.split()
    ]
    return [*words, *(_S[name] == value for name, value in equal.items() if value)]


def measured_at(commit: str) -> ColumnElement[bool]:
    return exists().where(results.c.commit == commit, results.c.series == _S.id)


def series_where(
    db: Database,
    wanted: Sequence[ColumnElement[bool]],
    offset: int = 0,
    limit: int | None = None,
    *,
    last_runtime: str | None = None,
) -> list[Series]:
    """By pool, model and config. The series of `last_runtime` come after all others."""
    first = [_S.runtime == last_runtime] if last_runtime else []
    query = select(series).where(*wanted).order_by(*first, _S.pool, _S.model, _S.config, _S.id)
    return _read(db, query.offset(offset).limit(limit))


def count_series(db: Database, wanted: Sequence[ColumnElement[bool]] = ()) -> int:
    with db.read() as connection:
        return connection.scalar(select(func.count()).select_from(series).where(*wanted)) or 0


def names_of(db: Database, column: str) -> list[str]:
    """Every pool, config or runtime that has a result."""
    with db.read() as connection:
        return sorted(connection.scalars(select(_S[column]).distinct()))


def commonest(db: Database, column: str) -> list[str]:
    """The same names, that with the most series first."""
    query = select(_S[column]).group_by(_S[column]).order_by(func.count().desc(), _S[column])
    with db.read() as connection:
        return list(connection.scalars(query))


def has_simulated(db: Database) -> bool:
    with db.read() as connection:
        return bool(connection.scalar(select(exists().where(_S.simulated))))


def families(db: Database, offset: int, limit: int) -> list[Family]:
    query = select(func.min(_S.id), func.count()).group_by(*_FAMILY).having(func.count() > 1)
    with db.read() as connection:
        rows = connection.execute(query.order_by(*_FAMILY).offset(offset).limit(limit)).all()
    members = find_series(db, (member for member, _ in rows))
    return [Family(members[member], size) for member, size in rows]


def _read(db: Database, query: Select[*tuple[object, ...]]) -> list[Series]:
    with db.read() as connection:
        return [Series(**row) for row in connection.execute(query).mappings()]
