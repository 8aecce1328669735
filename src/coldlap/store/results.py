"""Stores results, and reads them back through one query."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Literal, TypedDict, Unpack

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Select, func, insert, literal, or_, select, update

from coldlap.core.errors import InputError
from coldlap.core.lap import Lap
from coldlap.core.result import Result, Status
from coldlap.store.database import Database
from coldlap.store.schema import IN_TREND, results, series

LAPS = TypeAdapter(tuple[Lap, ...])
_BATCH = 500
_IDENTITY = {"model", "config", "weights", "pool", "clocks", "runtime", "params"}
_MAIN_BRANCHES = (None, "main", "master", "trunk")
_PULL_REQUEST = re.compile(r"(refs/)?pull/|\d+/merge$")
_R = results.c

Query = Select[*tuple[Any, ...]]
Names = str | Collection[str] | None
"""One name, or any of several. None and "" ask nothing, and an empty list matches nothing."""


class Selection(TypedDict, total=False):
    """Which results are wanted. A key that is left out or None asks nothing."""

    ids: Names
    series_id: Names
    models: Names
    pools: Names
    run: Names
    commit: Names
    build: Names
    device: Names
    status: Status | Literal["trusted", "untrusted", ""] | None
    hide_untrusted: bool
    in_trend: bool
    """Leaves out the results of pull requests and other branches."""
    since: datetime | float | None
    until: datetime | float | None
    """A number is Unix seconds. `until` itself is left out."""


def select_results(*columns: Any, **wanted: Unpack[Selection]) -> Query:
    """Returns the query for these columns of the wanted results. The caller orders it."""
    query = select(*columns).select_from(results)
    own = {"ids": _R.id, "series_id": _R.series, "run": _R.run, "commit": _R.commit}
    query = query.where(*_named(own | {"build": _R.build_sha256, "device": _R.device}, wanted))
    if of_series := _named({"models": series.c.model, "pools": series.c.pool}, wanted):
        query = query.where(_R.series.in_(select(series.c.id).where(*of_series)))
    if (status := wanted.get("status")) in ("failed", "skipped"):
        query = query.where(_R.status == status)
    elif status:
        # Nearly all are measured, so that status must not draw SQLite to its index.
        query = query.where(_R.status + "" == "measured")
        if status != "measured":
            query = query.where(_R.trusted if status == "trusted" else ~_R.trusted)
    query = query.where(IN_TREND) if wanted.get("in_trend") else query
    if wanted.get("hide_untrusted"):
        query = query.where(or_(_R.trusted, _R.status != "measured"))
    if (since := wanted.get("since")) is not None:
        query = query.where(_R.ended_at >= _seconds(since))
    if (until := wanted.get("until")) is not None:
        query = query.where(_R.ended_at < _seconds(until))
    return query


def iter_results(
    db: Database, *, limit: int | None = None, laps: bool = True, **wanted: Unpack[Selection]
) -> Iterator[Result]:
    """Yields the wanted results, oldest first. A limit keeps the newest."""
    stored_laps = (_R.laps if laps else literal("[]")).label("laps")
    chosen = select_results(_R.id, _R.ended_at, _R.document, stored_laps, **wanted)
    if limit is not None:
        chosen = chosen.order_by(_R.ended_at.desc()).limit(limit)
    found = chosen.subquery().c
    query = select(found.document, found.laps).order_by(found.ended_at, found.id)
    with db.read() as connection:
        for row in connection.execute(query.execution_options(yield_per=_BATCH)):
            result = Result.model_validate_json(row.document)
            yield result.but(laps=LAPS.validate_json(row.laps)) if laps else result


def find_result(db: Database, result_id: str) -> Result | None:
    found = list(iter_results(db, ids=[result_id]))
    return found[0] if found else None


def get_result(db: Database, result_id: str) -> Result:
    if result := find_result(db, result_id):
        return result
    raise InputError(f"No result has the id {result_id!r}. `coldlap results` lists the ids.")


def results_by_id(db: Database, ids: Iterable[str | None]) -> dict[str, Result]:
    """Returns these results without their laps."""
    return {each.id: each for each in iter_results(db, ids=list(filter(None, ids)), laps=False)}


def newest_results(
    db: Database, wanted: Selection, limit: int, after: str | None = None
) -> list[Result]:
    """Returns a page of results without their laps, newest first.

    `after` is the last id of the page before. The start of a commit will do for the commit.
    """
    if (start := wanted.get("commit")) and isinstance(start, str):
        commits = commits_starting(db, start)
        wanted = {**wanted, "commit": start if start in commits else commits}
    query = select_results(_R.id, **wanted)
    if after:
        last_at = select_results(_R.ended_at, ids=after).correlate(None).scalar_subquery()
        query = query.where(_R.ended_at <= last_at, or_(_R.ended_at < last_at, _R.id < after))
    with db.read() as connection:
        # Ordered by time alone, each series' index is read only as far as it can matter.
        times = query.with_only_columns(_R.ended_at).order_by(_R.ended_at.desc()).limit(limit)
        if not (found_at := connection.scalars(times).all()):
            return []
        query = query.where(_R.ended_at >= found_at[-1]).order_by(_R.ended_at.desc(), _R.id.desc())
        ids = connection.scalars(query.limit(limit)).all()
    return list(iter_results(db, ids=ids, laps=False))[::-1]


def open_failures(db: Database, since: float, mended_since: float, limit: int) -> list[Result]:
    """Returns the failures that are their series' last result, and recent others, newest first."""
    is_last = select(series.c.id).where(series.c.id == _R.series, series.c.last_result == _R.id)
    query = select_results(_R.document, status="failed", since=since)
    query = query.where(or_(_R.ended_at >= mended_since, is_last.exists()))
    with db.read() as connection:
        return _results(connection, query.order_by(_R.ended_at.desc()).limit(limit))


def count_results(db: Database) -> int:
    with db.read() as connection:
        return connection.scalar(select_results(func.count())) or 0


def commits_starting(db: Database, prefix: str, most: float = math.inf) -> list[str]:
    """Returns the commits with this prefix, one by one, because LIKE would read every result."""
    found: list[str] = []
    with db.read() as connection:
        while len(found) < most:
            later = _R.commit > found[-1] if found else _R.commit >= prefix
            commit = connection.scalar(select(_R.commit).where(later).order_by(_R.commit).limit(1))
            if commit is None or not commit.startswith(prefix):
                break
            found.append(commit)
    return found


def stored_ids(connection: Connection, ids: Collection[str]) -> set[str]:
    return set(connection.scalars(select_results(_R.id, ids=ids)))


def save_results(db: Database, batch: Iterable[Result]) -> int:
    """Stores the results whose ids are new, and returns how many that was."""
    remaining, added = iter(batch), 0
    while chunk := list(islice(remaining, _BATCH)):
        with db.write() as connection:
            added += add_results(connection, chunk)
    return added


def add_results(connection: Connection, batch: Sequence[Result]) -> int:
    """Does what `save_results` does, inside the caller's transaction."""
    new = {result.id: result for result in reversed(batch)}
    for stored in stored_ids(connection, new):
        del new[stored]
    if new:
        connection.execute(insert(results), list(map(_row, new.values())))
        _advance_series(connection, new.values())
    return len(new)


def _named(columns: dict[str, Any], wanted: Selection) -> list[ColumnElement[bool]]:
    return [
        column == names if isinstance(names, str) else column.in_(names)
        for key, column in columns.items()
        if (names := wanted.get(key)) not in (None, "")
    ]


def _seconds(moment: datetime | float) -> float:
    return moment.timestamp() if isinstance(moment, datetime) else moment


def _results(connection: Connection, documents: Query) -> list[Result]:
    return list(map(Result.model_validate_json, connection.scalars(documents)))


def _row(result: Result) -> dict[str, object]:
    return {
        "id": result.id,
        "run": result.run,
        "series": result.series,
        "ended_at": result.ended_at.timestamp(),
        "status": result.status,
        "trusted": result.trusted,
        "device": result.device,
        "commit": result.commit,
        "program_sha256": result.program.sha256 if result.program else None,
        "build_sha256": result.build.sha256 if result.build else None,
        "metrics": {name: estimate.model_dump() for name, estimate in result.metrics.items()},
        "document": result.model_dump_json(exclude={"laps"}, exclude_defaults=True),
        "laps": LAPS.dump_json(result.laps, exclude_defaults=True).decode(),
    }


def _advance_series(connection: Connection, added: Iterable[Result]) -> None:
    """Records the newest result of each series. Imported history may arrive in any order."""
    grouped: dict[str, list[Result]] = defaultdict(list)
    for result in sorted(added, key=lambda result: result.ended_at):
        if _is_of_another_branch(connection, result):
            _take_out_of_trend(connection, result)
        else:
            grouped[result.series].append(result)
    query = select(series).where(series.c.id.in_(grouped))
    stored = {row["id"]: dict(row) for row in connection.execute(query).mappings()}
    for series_id, members in grouped.items():
        row = stored.get(series_id) or members[0].model_dump(include=_IDENTITY)
        for result in _giving_way_to_main(connection, members):
            _take_out_of_trend(connection, result)
            members = [each for each in members if each.id != result.id]
            if result.id == row.get("last_trusted_result"):
                row |= {"last_trusted_at": None, "last_trusted_result": None}
        for result in members:
            at = result.ended_at.timestamp()
            row["simulated"] = row.get("simulated") or result.simulated
            if at >= row.get("last_at", at):
                row |= {"last_at": at, "last_result": result.id}
            if result.trusted and at >= (row.get("last_trusted_at") or at):
                row |= {"last_trusted_at": at, "last_trusted_result": result.id}
        if series_id in stored:
            connection.execute(update(series).where(series.c.id == series_id), row)
        else:
            connection.execute(insert(series), {"id": series_id, **row})


def _is_of_another_branch(connection: Connection, result: Result) -> bool:
    """A series follows the usual main branches, and whichever branch it began on."""
    if (branch := _branch_of(result)) in _MAIN_BRANCHES or not _has_branches(result):
        return False
    return branch != _first_branch(connection, result.series)


def _giving_way_to_main(connection: Connection, added: Sequence[Result]) -> list[Result]:
    """Returns the results of the branch that a series began on, once a main branch is measured.

    Results with no branch displace only a pull request, which is never the branch to follow.
    """
    series_id, branches = added[0].series, {_branch_of(each) for each in added}
    mains = branches.intersection(_MAIN_BRANCHES)
    if not mains or (first := _first_branch(connection, series_id)) in _MAIN_BRANCHES:
        return []
    if not any(mains) and not _PULL_REQUEST.match(first or ""):
        return []
    trend = _results(connection, _trend(series_id))
    return [each for each in trend if _has_branches(each) and _branch_of(each) == first]


def _has_branches(result: Result) -> bool:
    """Whether its branch decides if it is part of its series' trend.

    Another tool's table says by itself which of its rows belong together, unless one is a pull
    request's. coldlap's own CSV has no build, but it names the runner.
    """
    return bool(result.build or result.runner or _PULL_REQUEST.match(_branch_of(result) or ""))


def _take_out_of_trend(connection: Connection, result: Result) -> None:
    this = update(results).where(_R.id == result.id)
    connection.execute(this.values(other_branch=_branch_of(result)))


def _first_branch(connection: Connection, series_id: str) -> str | None:
    return _branch_of(_results(connection, _trend(series_id).limit(1))[0])


def _trend(series_id: str) -> Query:
    return select_results(_R.document, series_id=series_id).where(IN_TREND).order_by(_R.ended_at)


def _branch_of(result: Result) -> str | None:
    return (result.labels.branch or "").removeprefix("refs/heads/") or None
