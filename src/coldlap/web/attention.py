"""What needs the lab's owner, and the same in groups that share a cause."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from coldlap.core.base import Record
from coldlap.core.change import Change
from coldlap.core.device import Sighting
from coldlap.core.result import Result, Series, Silence
from coldlap.core.words import DAY_S
from coldlap.store import devices
from coldlap.store.database import Database
from coldlap.store.results import open_failures, results_by_id
from coldlap.store.series import Watch, find_series, list_watches, silent
from coldlap.web.site import Listed

T = TypeVar("T")

_MOST_FAILURES = 300


class Failure(Record):
    result: Result
    """The last one in its series."""
    times: int
    has_run_since: bool


class Attention(Record):
    changes: list[Change]
    """Confirmed and not acknowledged, regressions first."""
    suspected: list[Change]
    """Changes for the worse that have not been measured again yet."""
    failures: list[Failure]
    broken: list[Result]
    """The last trusted result of each scheduled series that breaks a requirement."""
    silent: list[Silence]
    sick: list[Sighting]
    drifted: list[Change]
    """Changes that one unit alone shows."""
    unconfirmed: int
    complete: bool
    """False while the newest results of a large store are still being searched for changes."""

    @property
    def by_cause(self) -> dict[str, list[list[object]]]:
        """For each kind of news, the groups that one cause explains."""
        return {
            "changes": _grouped(self.changes, lambda each: each.cause),
            "failures": _grouped(self.failures, lambda f: (f.has_run_since, f.result.reasons[:1])),
            "broken": _grouped(self.broken, _broken_in),
            "suspected": _grouped(self.suspected, lambda each: each.cause),
            "silent": _grouped(self.silent, lambda each: each.deployment),
            "sick": _grouped(self.sick, lambda each: (each.state, each.reason)),
            "drifted": _grouped(self.drifted, lambda each: each.device),
        }

    @property
    def count(self) -> int:
        return sum(map(len, self.by_cause.values()))


class Scheduled(NamedTuple):
    watches: list[Watch]
    series: dict[str, Series]
    results: dict[str, Result]
    """The last result and the last trusted one of each series, by their ids."""


def scheduled_in(db: Database) -> Scheduled:
    watches = list_watches(db)
    series = find_series(db, (watch.series for watch in watches))
    ids = (each for s in series.values() for each in (s.last_result, s.last_trusted_result))
    return Scheduled(watches, series, results_by_id(db, ids))


def attention(db: Database, listed: Listed, scheduled: Scheduled) -> Attention:
    unseen = [change for change in reversed(listed.changes) if not change.acknowledged_at]
    confirmed = [change for change in unseen if change.status == "confirmed"]
    unconfirmed = [change for change in unseen if change.status in ("suspected", "surroundings")]
    sick = {s.id: s for s in devices.sightings(db) if s.state in ("set_aside", "unavailable")}
    trusted = {series.last_trusted_result for series in scheduled.series.values()}
    return Attention(
        changes=sorted(confirmed, key=lambda change: not change.worse),
        suspected=[change for change in unconfirmed if change.worse],
        failures=_failures(db),
        broken=[r for r in scheduled.results.values() if r.id in trusted and _broken_in(r)],
        silent=silent(db),
        sick=list(sick.values()),
        drifted=[change for change in unseen if change.status == "unit"],
        unconfirmed=len(unconfirmed),
        complete=listed.complete,
    )


def _broken_in(result: Result) -> tuple[str, ...]:
    return tuple(check.requirement for check in result.requirements if not check.holds)


def _grouped(items: Iterable[T], cause: Callable[[T], Hashable]) -> list[list[object]]:
    groups: dict[Hashable, list[object]] = {}
    for item in items:
        groups.setdefault(cause(item), []).append(item)
    return list(groups.values())


def _failures(db: Database) -> list[Failure]:
    """A series that still fails stays for a week, and one that has run since for a day."""
    now = time.time()
    failed = [
        (r.series, r) for r in open_failures(db, now - 7 * DAY_S, now - DAY_S, _MOST_FAILURES)
    ]
    times, last = Counter(series for series, _ in failed), dict(reversed(failed))
    series = find_series(db, times)
    found = [
        Failure(result=last[s], times=times[s], has_run_since=series[s].last_result != last[s].id)
        for s in times
    ]
    return sorted(found, key=lambda failure: failure.has_run_since)
