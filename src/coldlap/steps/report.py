"""Gathers a report on a run, a commit or a stretch of time."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from coldlap.core.base import digest
from coldlap.core.comparison import Comparison
from coldlap.core.errors import InputError
from coldlap.core.report import JobCheck, Report
from coldlap.core.requirement import Requirement, requirements_in
from coldlap.core.result import Result
from coldlap.core.words import DAY_S, span
from coldlap.steps.changes import find_changes
from coldlap.steps.paired import close_abandoned
from coldlap.store.database import Database
from coldlap.store.home import Home
from coldlap.store.results import get_result, iter_results
from coldlap.store.verdicts import commits_like, list_comparisons
from coldlap.system.clock import now
from coldlap.verdicts.requirements import checks_of

LOOK_BACK = timedelta(days=7)


class _Selection(NamedTuple):
    name: str
    results: list[Result]
    comparisons: list[Comparison]


def report(
    home: Home,
    head: str | None = None,
    base: str | None = None,
    since_s: float = DAY_S,
    require: Sequence[str] = (),
) -> Report:
    """`head` and `base` are each a run's id or a commit.

    Without `head` the report covers the last `since_s`. Without `base`, that is held against the
    week before it, and a run or commit against the one before it on each of its pools.
    """
    close_abandoned(home)
    db, since = home.db, now() - timedelta(seconds=since_s)
    if head:
        new = _named(db, head)
        old = _named(db, base) if base else _previous(db, new.results)
    else:
        recent = list(iter_results(db, since=since, laps=False))
        new = _Selection(f"the last {span(since_s)}", recent, list_comparisons(db, since=since))
        old = _named(db, base) if base else _week_before(db, since)
    before, after = _latest(old.results), _latest(new.results)
    measured = {key: result for key, result in after.items() if result.status == "measured"}
    ids = {result.id for result in new.results}
    pools = sorted({result.pool for result in new.results}) if head else None
    changes = [
        change
        for change in find_changes(home, pools=pools, also=ids if head else ())
        if change.result in ids
        # A change may be found long after the result that brought it.
        or (not head and change.judged_at and change.judged_at >= since)
    ]
    return Report(
        scope=new.name,
        base=old.name if old.results else None,
        results=len(new.results),
        confirmed=tuple(change for change in changes if change.status == "confirmed"),
        unconfirmed=tuple(c for c in changes if c.status not in ("confirmed", "dismissed")),
        comparisons=tuple(each.but(pairs=()) for each in _last_words(new.comparisons)),
        no_longer_run=tuple(sorted(before[key].title for key in before.keys() - after.keys())),
        newly_added=tuple(sorted(after[key].title for key in measured.keys() - before.keys())),
        failures=tuple(result for result in new.results if result.status == "failed"),
        untrusted=tuple(r for r in measured.values() if not r.trusted),
        measured=tuple(measured.values()),
        requirements=tuple(_checks(db, list(after.values()), require)),
    )


def _checks(db: Database, results: Sequence[Result], texts: Sequence[str]) -> Iterator[JobCheck]:
    """With no result at all, every figure is missing."""
    wanted = requirements_in(texts, {name for result in results for name in result.metrics})
    if not results:
        yield from (JobCheck(job="nothing measured", requirement=str(each)) for each in wanted)
    for result in results:
        own = [Requirement.parse(each.requirement) for each in result.requirements]
        if requirements := dict.fromkeys([*wanted, *own]):
            for each in checks_of(get_result(db, result.id), requirements):
                yield JobCheck(job=result.title + " (simulated)" * result.simulated, **dict(each))


def _last_words(newest_first: list[Comparison]) -> Iterable[Comparison]:
    """The last of each question. An unsure one does not unsay a verdict on the very same files."""
    last: dict[str, Comparison] = {}
    for each in reversed(newest_first):
        sides = [(side.label, side.workload.params) for side in (each.a, each.b)]
        earlier = last.get(question := digest(sides, each.pool, each.deciding), each)
        stands = each.verdict == "unsure" != earlier.verdict and _files(earlier) == _files(each)
        last[question] = earlier if stands else each
    return last.values()


def _files(comparison: Comparison) -> list[tuple[str, str]]:
    workloads = (comparison.a.workload, comparison.b.workload)
    return [(each.program.sha256, each.build.sha256) for each in workloads]


def _latest(results: Iterable[Result]) -> dict[str, Result]:
    """A job that was skipped was not run."""
    return {result.series: result for result in results if result.status != "skipped"}


def _named(db: Database, name: str) -> _Selection:
    if results := list(iter_results(db, run=name, laps=False)):
        return _Selection(f"run {name}", results, [])
    results = [r for c in commits_like(db, name) for r in iter_results(db, commit=c, laps=False)]
    compared = list_comparisons(db, commit=name)
    if not results and not compared:
        raise InputError(
            f"Nothing in the store has the run or commit {name!r}. `coldlap results --json` "
            "shows both."
        )
    return _Selection(f"commit {name[:12]}", results, compared)


def _previous(db: Database, results: list[Result]) -> _Selection:
    if not results:
        return _Selection("", [], [])
    start, pools = results[0].ended_at, sorted({result.pool for result in results})
    week = iter_results(db, pools=pools, since=start - LOOK_BACK, laps=False)
    runs = {result.run for result in results}
    earlier = [result for result in week if result.ended_at < start and result.run not in runs]
    last_runs = {result.pool: result.run for result in earlier}
    return _Selection("the run before", [r for r in earlier if r.run == last_runs[r.pool]], [])


def _week_before(db: Database, end: datetime) -> _Selection:
    week = iter_results(db, since=end - LOOK_BACK, laps=False)
    return _Selection("the week before", [result for result in week if result.ended_at < end], [])
