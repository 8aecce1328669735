"""Measures a suspected change again, old against new, before anyone is told."""

import logging
import uuid
from collections.abc import Collection, Sequence
from typing import Any

from coldlap.core.change import Change
from coldlap.core.comparison import MARGIN, Comparison, StoppingRule
from coldlap.core.errors import ColdlapError
from coldlap.core.pool import Pool
from coldlap.experiments.bisect import Bisector, arrivals, name_of, stored_candidates
from coldlap.experiments.compare import keep, measure_pairs, with_operators
from coldlap.judge.differences import explained_by
from coldlap.judge.history import software
from coldlap.lab.lab import Lab
from coldlap.measure.work import Work
from coldlap.store.answers import forget_measured
from coldlap.store.changes import amend_change, find_changes, location
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.series import points_of

log = logging.getLogger(__name__)

MOST_TRIES = 3
"""After so many scheduled runs without a verdict, a change is left as suspected."""


def confirm_changes(
    lab: Lab,
    home: Home,
    models: Sequence[str] | None = None,
    pools: Sequence[str] | None = None,
    *,
    series: Collection[str] | None = None,
    scheduled: bool = False,
) -> list[Change]:
    """Stores every change that is found, and tries to confirm each suspected one."""
    judged = []
    for found in find_changes(home, models, pools):
        if series is not None and found.series not in series:
            continue
        change = _update(home, found)
        is_open = change.status == "suspected" and not change.acknowledged_at
        if is_open and (change.tries < MOST_TRIES or not scheduled):
            with (work := Work(lab, home, uuid.uuid4().hex, scheduled=scheduled)).going():
                change = _confirmed(work, _update(home, change, tries=change.tries + 1))
            forget_measured(home.db, work.run)
        judged.append(change)
    return judged


def _confirmed(work: Work, change: Change) -> Change:
    home = work.home
    # Old and new need only show whether a good part of the change is theirs.
    margin = max(MARGIN, min(abs(change.ratio - 1) / 4, 0.02))
    try:
        ends = [get_result(home.db, each) for each in (change.span.old, change.span.new)]
        pool, rule = work.lab.pool(change.pool), StoppingRule(margin=margin, metric=change.metric)
        found = measure_pairs(work, pool, [work.stored_side(end, pool, ends) for end in ends], rule)
        comparison = keep(work, with_operators(work, pool, found), "confirm")
    except ColdlapError as error:
        log.warning("%s: %s could not be measured again: %s", change.title, change.size, error)
        return _update(home, change, note=f"It could not be measured again: {error}")
    change = _update(home, change, **_outcome(change, comparison))
    log.info("%s: %s, %s", change.title, change.size, change.standing)
    return _traced(work, pool, change) if change.status == "confirmed" else change


def _outcome(change: Change, comparison: Comparison) -> dict[str, Any]:
    ratio = comparison.headline
    fields: dict[str, Any] = {"confirmation": ratio, "comparison": comparison.id, "note": None}
    fields["judged_at"] = comparison.ended_at
    if ratio.verdict == ("slower" if change.worse else "faster"):
        return fields | {"status": "confirmed", "note": " ".join(comparison.remarks) or None}
    fields["note"] = f"New against old on one device gave {ratio.in_words}."
    if ratio.verdict == "unsure":
        return fields
    if cause := explained_by(change.differences):
        return fields | {"status": cause}
    # A level that lasts is real even so. Its cause is then not the program or the runtime.
    return fields | {"status": "dismissed" if change.p is None else "surroundings"}


def _traced(work: Work, pool: Pool, change: Change) -> Change:
    """Narrows a change to the result that brought it. On a paid cloud that is left to the user."""
    points = arrivals(home := work.home, change)
    if not change.confirmation or (len(points) > 2 and pool.abilities.paid):
        return change
    bisector = Bisector(work, pool, StoppingRule())
    try:
        found = bisector.within(stored_candidates(work, pool, points), change.confirmation)
    except ColdlapError as error:
        return _update(home, change, note=f"It could not be bisected: {error}")
    names = [name_of(point) for point in points]
    good, first = (points[names.index(name or "")] for name in (found.last_good, found.first_slow))
    since = points_of(home.db, change.series, since=good.ended_at)
    old = [p for p in since if software(p) == software(good) and p.ended_at < first.ended_at][-1]
    culprit = " or ".join((*found.undecided, name_of(first)))
    place = location(home.db, change.series, old, first, first)
    return _update(home, change, culprit=culprit, **place)


def _update(home: Home, change: Change, **fields: Any) -> Change:
    """Only these fields, since someone may have acknowledged the change meanwhile."""
    return amend_change(home.db, change, lambda stored: stored.but(**fields)) or change
