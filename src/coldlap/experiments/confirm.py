"""Measures a suspected change again, old against new, before anyone is told."""

import logging
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from coldlap.core.change import Change
from coldlap.core.comparison import MARGIN, Comparison, StoppingRule
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.pool import Pool
from coldlap.core.requirement import QUALITY
from coldlap.core.result import Point
from coldlap.experiments.bisect import Bisector, arrivals, name_of, stored_candidates
from coldlap.experiments.compare import keep, measure_pairs, with_operators
from coldlap.judge.differences import explained_by
from coldlap.judge.history import NEW_FOR, History, software, span_of
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.measure.programs import stored_program
from coldlap.measure.quality import score
from coldlap.measure.work import Work
from coldlap.runtimes.builds import stored_build
from coldlap.store.answers import forget_measured
from coldlap.store.changes import amend_change, arrival_of, find_changes, histories_of, location
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.runs import request_of
from coldlap.store.scores import stored_change
from coldlap.store.series import list_series, points_of

log = logging.getLogger(__name__)

MOST_TRIES = 3
"""After so many scheduled runs without a verdict, a change is left as suspected."""
ARRIVAL_MARGIN = 0.03
"""The least change that matters in a new program of which the series shows nothing."""


def confirm_changes(
    lab: Lab,
    home: Home,
    models: Sequence[str] | None = None,
    pools: Sequence[str] | None = None,
    *,
    series: Collection[str] | None = None,
    scheduled: bool = False,
    may_pay: bool = True,
) -> list[Change]:
    """Stores every change that is found, and tries to confirm each suspected one.

    A new program or runtime is suspected whatever its series shows, where that costs no money.
    """
    wanted = [
        each
        for each in list_series(home.db)
        if each.model in (models or [each.model]) and each.pool in (pools or [each.pool])
        if series is None or each.id in series
    ]
    histories, ids = histories_of(home.db, wanted), {each.id for each in wanted}
    for history in histories:
        _score_previous_programs(lab, home, history)
    found = [change for change in find_changes(home, models, pools) if change.series in ids]
    found += [each for history in histories for each in _arrivals(lab, home, history, found)]
    judged = []
    for each in found:
        change = _update(home, each)
        is_open = change.status == "suspected" and not change.acknowledged_at
        is_due = change.tries < MOST_TRIES or not scheduled
        if is_open and is_due and (may_pay or _is_free(lab, change.pool)):
            with (work := Work(lab, home, uuid.uuid4().hex, scheduled=scheduled)).going():
                change = _confirmed(work, _update(home, change, tries=change.tries + 1))
            forget_measured(home.db, work.run)
        judged.append(change)
    return judged


def _recent_exchanges(history: History) -> list[tuple[Point, Point]]:
    """The latest, and any other among the last few results."""
    exchanges, recent = history.exchanges, history.measured[-NEW_FOR:]
    return [each for each in exchanges if each is exchanges[-1] or each[1] in recent]


def _score_previous_programs(lab: Lab, home: Home, history: History) -> None:
    """Where the data changed together with the program, scores the one before on the new data."""
    for points in _recent_exchanges(history):
        old, new = (get_result(home.db, point.id) for point in points)
        if not (old.program and new.program and new.program.quality):
            continue
        if old.program.sha256 == new.program.sha256 or stored_change(
            home, old.program, new.program
        ):
            continue
        try:
            previous, request = stored_program(home, old.program), request_of(home.db, new.run)
            for job in plan(lab, home, request, new.run, resolve=False).jobs:
                if job.id == new.id and job.export.data:
                    score(home, job.export, previous)
        except ColdlapError as error:
            log.warning("%s: the previous program was not scored again. %s", new.title, error)


def _arrivals(lab: Lab, home: Home, history: History, found: Sequence[Change]) -> Iterator[Change]:
    """Yields a suspicion for each recent program or runtime that no change accounts for."""
    own = [c for c in found if c.series == history.series.id and c.metric != QUALITY]
    for old, new in _recent_exchanges(history) if _is_free(lab, history.series.pool) else ():
        spans = (change.span for change in own if change.shape == "step")
        if any(span.overlaps(span_of(old, new)) for span in spans):
            continue
        before = get_result(home.db, old.id)
        if not (before.program and before.build):
            continue
        with suppress(InputError):  # With its old side gone, only the series can show a change.
            stored_program(home, before.program)
            stored_build(before.build, home, lab.runtimes.values())
            if (change := arrival_of(home.db, history, old, new)) and change.status == "suspected":
                yield change.but(on_arrival=True)


def _is_free(lab: Lab, pool: str) -> bool:
    return pool in lab.pools and not lab.pool(pool).abilities.paid


def _confirmed(work: Work, change: Change) -> Change:
    home = work.home
    # Old and new need only show whether a good part of the change is theirs.
    margin = max(MARGIN, min(abs(change.ratio - 1) / 4, 0.02))
    rule = StoppingRule(margin=margin, metric=change.metric)
    if change.on_arrival:
        rule = StoppingRule(margin=ARRIVAL_MARGIN)
    try:
        ends = [get_result(home.db, each) for each in (change.span.old, change.span.new)]
        pool = work.lab.pool(change.pool)
        found = measure_pairs(work, pool, [work.stored_side(end, pool, ends) for end in ends], rule)
        comparison = keep(work, with_operators(work, pool, found), "confirm")
    except ColdlapError as error:
        log.warning("%s: %s could not be measured again: %s", change.title, change.size, error)
        return _update(home, change, note=f"It could not be measured again: {error}")
    change = _update(home, change, **_outcome(change, comparison))
    log.info("%s: %s, %s", change.title, change.size, change.standing)
    is_a_step = change.status == "confirmed" and change.shape == "step"
    return _traced(work, pool, change) if is_a_step else change


def _outcome(change: Change, comparison: Comparison) -> dict[str, Any]:
    ratio = comparison.headline
    fields: dict[str, Any] = {"confirmation": ratio, "comparison": comparison.id, "note": None}
    fields["judged_at"] = comparison.ended_at
    agrees = ratio.verdict == ("slower" if change.worse else "faster")
    # One result may lie on the wrong side by chance, and the pairs know better.
    if change.on_arrival or (change.p is None and ratio.verdict == "slower" and not agrees):
        fields |= {"metric": ratio.metric, "ratio": ratio.ratio}
        agrees = ratio.verdict in ("slower", "faster")
    if agrees:
        return fields | {"status": "confirmed", "note": " ".join(comparison.remarks) or None}
    fields["note"] = f"New against old on one device gave {ratio.in_words}."
    is_small = change.on_arrival and abs(ratio.ratio - 1) <= ARRIVAL_MARGIN
    if ratio.verdict == "unsure" and not is_small:
        return fields
    if not change.on_arrival and (cause := explained_by(change.differences)):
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
