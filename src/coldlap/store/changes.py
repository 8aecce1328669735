"""Finds the changes in the stored series, and keeps those that were judged or acknowledged."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from getpass import getuser
from typing import Any

from sqlalchemy import insert, select, update

from coldlap.core.base import digest
from coldlap.core.change import Change, Standing
from coldlap.core.comparison import key_metrics
from coldlap.core.errors import InputError, unknown
from coldlap.core.requirement import QUALITY
from coldlap.core.result import Point, Series
from coldlap.judge.creep import SMALLEST
from coldlap.judge.differences import differences, explained_by
from coldlap.judge.history import (
    FoundStep,
    History,
    newcomer_in,
    searches,
    span_of,
    steps_in,
    unit_to_blame,
)
from coldlap.judge.steps import largest_believable
from coldlap.store.database import Database
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.schema import changes
from coldlap.store.scores import stored_change
from coldlap.store.series import list_series, newest_points, trusted_before
from coldlap.system.clock import now, pause

SEARCHED_POINTS = 1000


def find_changes(
    home: Home,
    models: Sequence[str] | None = None,
    pools: Sequence[str] | None = None,
    also: Collection[str] = (),
) -> list[Change]:
    """Returns every change, judged or not, oldest first. It measures and stores nothing.

    `also` are results of other branches to hold against the trend, which otherwise leaves them out.
    """
    every = list_series(home.db)
    for what, names in (("model", models), ("pool", pools)):
        known = {getattr(series, what) for series in every}
        for name in set(names or ()) - known:
            raise unknown(f"{what} in the store", name, known)
    # All of a pool's models are read, since only together can they show a unit to be at fault.
    searched = {each.id: each for each in every if each.pool in (pools or [each.pool])}
    histories = histories_of(home.db, searched.values(), also)
    steps = _believable(histories)
    found: list[Change] = []
    for history in histories:
        if history.series.model in (models or [history.series.model]):
            own = [each for each in steps if each.history is history]
            found += _of_series(home, history, own, histories)
    return sorted(found, key=lambda change: (change.at, change.title))


def histories_of(
    db: Database, series: Iterable[Series], also: Collection[str] = ()
) -> list[History]:
    by_id = {each.id: each for each in series}
    trends = newest_points(db, by_id, SEARCHED_POINTS, also=also, status="measured")
    return [History.of(by_id[each], points) for each, points in trends.items() if points]


def arrival_of(db: Database, history: History, old: Point, new: Point) -> Change | None:
    """The change that a new program or runtime may have brought, whatever the series shows."""
    for metric in key_metrics(old.metrics.keys() & new.metrics.keys())[:1]:
        ratio = new.metrics[metric].median / (old.metrics[metric].median or 1)
        return _change(db, FoundStep(history, metric, ratio, None, old, new, new), None)
    return None


def list_changes(
    db: Database, *, series_id: str | None = None, to_alert: bool = False
) -> list[Change]:
    """Returns the changes that were judged, oldest first. `to_alert` keeps few but those due."""
    query = select(changes.c.document).order_by(changes.c.at, changes.c.id)
    if series_id:
        query = query.where(changes.c.series == series_id)
    if to_alert:
        text = changes.c.document
        query = query.where(text.contains('"confirmed"'), ~text.contains('"alerted_at"'))
    with db.read() as connection:
        return [Change.model_validate_json(document) for document in connection.scalars(query)]


def get_change(home: Home, change_id: str) -> Change:
    stored = [change for change in list_changes(home.db) if change.id == change_id]
    for change in stored or find_changes(home):
        if change.id == change_id:
            return change
    raise InputError(f"No change has the id {change_id!r}. `coldlap changes` lists the ids.")


def amend_change(
    db: Database, change: Change, amend: Callable[[Change], Change | None]
) -> Change | None:
    """Applies `amend` to the stored change, or to this one if it is new, in one transaction.

    So of two processes that race, the second sees what the first did. None leaves it as it is.
    """
    this = changes.c.id == change.id
    with db.write() as connection:
        stored = connection.scalar(select(changes.c.document).where(this))
        amended = amend(Change.model_validate_json(stored) if stored else change)
        if amended:
            row = {
                "id": change.id,
                "series": amended.series,
                "at": amended.at.timestamp(),
                "document": amended.model_dump_json(exclude_defaults=True),
            }
            connection.execute(update(changes).where(this) if stored else insert(changes), row)
    return amended


def acknowledge(
    home: Home, change_id: str | Change, by: str | None = None, note: str | None = None
) -> Change:
    """Marks a change as seen. It then fails no gate, and is not measured or alerted again.

    `by` is this process's user unless it is given, and nobody if it is empty. A caller that holds
    the change itself spares the search for it. A second note is added to the first, with its name.
    """
    change = get_change(home, change_id) if isinstance(change_id, str) else change_id
    seen = {"acknowledged_at": now(), "acknowledged_by": getuser() if by is None else by or None}

    def amend(stored: Change) -> Change:
        if not stored.acknowledged_at:
            return stored.but(**seen, acknowledged_note=note or None)
        if not note or note in (stored.acknowledged_note or ""):
            return stored
        added = f"{seen['acknowledged_by'] or 'Someone'} added: {note}"
        return stored.but(
            acknowledged_note=" | ".join(filter(None, (stored.acknowledged_note, added)))
        )

    return amend_change(home.db, change, amend) or change


def undo_acknowledgement(home: Home, change_id: str) -> Change:
    change = get_change(home, change_id)
    unseen = dict.fromkeys(("acknowledged_at", "acknowledged_by", "acknowledged_note"))
    undone = amend_change(home.db, change, lambda c: c.but(**unseen) if c.acknowledged_at else None)
    return undone or change


def location(db: Database, series: str, old: Point, first: Point, new: Point) -> dict[str, Any]:
    """Returns the fields of a change that say where it lies, and what else differs there."""
    return {
        "index": trusted_before(db, series, first.ended_at),
        "result": first.id,
        "at": datetime.fromtimestamp(first.ended_at, UTC),
        "commit": first.commit,
        "span": span_of(old, new),
        "differences": differences(get_result(db, old.id), get_result(db, new.id)),
    }


def _believable(histories: Sequence[History]) -> list[FoundStep]:
    """Returns the steps that are too clear for chance, given how many searches were made."""
    found = []
    for history in histories:
        pause()
        found += [list(steps_in(history, *search)) for search in searches(history)]
    cut = largest_believable((min(s.p or 0 for s in each) for each in found if each), len(found))
    return [step for each in found for step in each if (step.p or 0) <= cut]


def _of_series(
    home: Home, history: History, steps: Sequence[FoundStep], histories: Sequence[History]
) -> Iterator[Change]:
    stored = list_changes(db := home.db, series_id=history.series.id)
    yield from _in_quality(home, history, [change for change in stored if change.metric == QUALITY])
    judged = [change for change in stored if change.metric != QUALITY]
    blamed = [(s, None if s.is_creep else unit_to_blame(s, histories)) for s in steps]
    # A unit's own points give the truer size of its step. Otherwise the order of metrics stands.
    blamed.sort(key=lambda each: not (each[1] and each[0].unit))
    fresh: list[Change] = []
    for step, unit in blamed:
        change = _change(db, step, unit)
        if _is_known(change, judged):
            continue
        alike = (at for at, each in enumerate(fresh) if each.shape == change.shape)
        twin = next((at for at in alike if fresh[at].span.overlaps(change.span)), None)
        if twin is None or _are_opposite(fresh[twin], change):
            fresh.append(change)
        elif change.metric != fresh[twin].metric:
            fresh[twin] = fresh[twin].but(also=fresh[twin].also | {change.metric: change.ratio})
    yield from judged + fresh

    lasting = [c for c in judged + fresh if c.p is not None or c.status != "dismissed"]
    since = max((change.span.new_at for change in lasting if change.shape == "step"), default=0)
    if history.points and (newcomer := newcomer_in(history, since)):
        change = _change(db, newcomer, None)
        if not any(_same_software(earlier, change) for earlier in judged):
            yield change.but(note=_about_later_commits(history, newcomer.first))


def _about_later_commits(history: History, first: Point) -> str | None:
    last = history.points[-1]
    if not last.commit or last.commit == first.commit:
        return None
    return f"{last.commit[:12]} has the same program and runtime, byte for byte."


def _in_quality(home: Home, history: History, stored: list[Change]) -> Iterator[Change]:
    """Yields the changes of quality. It belongs to the program, so it needs no measuring again."""
    yield from stored
    db, known = home.db, {each.result for each in stored}
    exchanges = [(a, b) for a, b in history.exchanges if a.program_sha256 != b.program_sha256]
    # Most series have no evaluation data, and one read tells that.
    last = exchanges and get_result(db, history.measured[-1].id).program
    for old, new in exchanges if last and last.quality else ():
        before, after = (get_result(db, point.id).program for point in (old, new))
        found = new.id not in known and before and after and stored_change(home, before, after)
        if found and found.verdict in ("worse", "better"):
            ratio = 1 + found.change / (abs(found.a) or 1)
            change = _change(db, FoundStep(history, QUALITY, ratio, None, old, new, new), None)
            yield change.but(status="confirmed", quality=found)


def _is_known(change: Change, judged: Sequence[Change]) -> bool:
    """Whether changes that were judged are this one, seen when the series was shorter.

    A creep is news again each time that it has gone further by as much as the smallest creep.
    """
    alike = [
        each
        for each in judged
        if each.span.overlaps(change.span) and not _are_opposite(each, change)
        if each.p is not None or each.status != "dismissed"  # That was one odd result.
    ]
    creeps = [each for each in alike if each.shape == "creep"]
    if change.shape == "step":
        covering = (each for each in creeps if each.span.new_at >= change.span.new_at)
        is_known = len(creeps) < len(alike) or any(covering)
    else:
        sizes = [abs(math.log(each.ratio)) for each in creeps]
        sizes.append(sum(abs(math.log(each.ratio)) for each in alike if each.shape == "step"))
        is_known = bool(alike) and abs(math.log(change.ratio)) < max(sizes) + math.log1p(SMALLEST)
    return is_known or change.id in (each.id for each in judged)


def _are_opposite(one: Change, other: Change) -> bool:
    return one.metric == other.metric and one.worse != other.worse


def _same_software(one: Change, other: Change) -> bool:
    this, that = (
        [each for each in change.differences if each.what in ("runtime", "program")]
        for change in (one, other)
    )
    return one.id == other.id or (this == that and one.span.overlaps(other.span))


def _change(db: Database, step: FoundStep, unit: str | None) -> Change:
    series = step.history.series
    status: Standing = "unit" if unit else "surroundings" if step.same_software else "suspected"
    place = location(db, series.id, step.old, step.first, step.new)
    if step.is_creep:
        start = trusted_before(db, series.id, step.old.ended_at)
        place |= {"shape": "creep", "index": start, "end_index": place["index"]}
    cause = explained_by(place["differences"])
    if cause and not step.is_creep and (_same_but_for_the_runner(db, step) or _reshaped(db, step)):
        status, unit = cause, None
    return Change(
        id=digest(step.first.id, step.metric, step.p is None, *["creep"] * step.is_creep)[:12],
        series=series.id,
        title=series.title,
        pool=series.pool,
        metric=step.metric,
        ratio=step.ratio,
        p=step.p,
        status=status,
        device=unit,
        simulated=series.simulated,
        **place,
    )


def _same_but_for_the_runner(db: Database, step: FoundStep) -> bool:
    """Whether one program ran on one ExecuTorch, if perhaps under two versions of our runner."""
    builds = (get_result(db, point.id).build for point in (step.old, step.new))
    commits = {build.commit if build and build.architecture else None for build in builds}
    same_wheel = len(commits) == 1 and None not in commits
    return step.same_software or (same_wheel and step.old.program_sha256 == step.new.program_sha256)


def _reshaped(db: Database, step: FoundStep) -> bool:
    """Whether the inputs' shapes changed, so that old and new cannot be measured alike."""
    old, new = (get_result(db, point.id).inputs for point in (step.old, step.new))
    return bool(old and new and old != new)
