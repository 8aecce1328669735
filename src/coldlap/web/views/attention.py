"""What someone should look at first."""

import time
from collections import Counter
from collections.abc import Sequence

from coldlap.core.base import Record
from coldlap.core.change import Change
from coldlap.core.device import Sighting
from coldlap.core.result import Result, Silence
from coldlap.core.words import DAY_S
from coldlap.store import devices
from coldlap.store.database import Database
from coldlap.store.results import open_failures
from coldlap.store.series import find_series, silent

_MOST_FAILURES = 300


class Failure(Record):
    result: Result
    """The last one in its series."""
    times: int
    has_run_since: bool


class Attention(Record):
    changes: list[Change]
    """Confirmed and not acknowledged, regressions first."""
    failures: list[Failure]
    silent: list[Silence]
    sick: list[Sighting]
    drifted: list[Change]
    """Changes that one unit alone shows."""
    unconfirmed: int

    @property
    def count(self) -> int:
        return len([*self.changes, *self.failures, *self.silent, *self.sick, *self.drifted])


def attention(db: Database, changes: Sequence[Change]) -> Attention:
    unseen = [change for change in reversed(changes) if not change.acknowledged_at]
    confirmed = [change for change in unseen if change.status == "confirmed"]
    sick = {s.id: s for s in devices.sightings(db) if s.state in ("set_aside", "unavailable")}
    return Attention(
        changes=sorted(confirmed, key=lambda change: not change.worse),
        failures=_failures(db),
        silent=silent(db),
        sick=list(sick.values()),
        drifted=[change for change in unseen if change.status == "unit"],
        unconfirmed=sum(change.status in ("suspected", "surroundings") for change in unseen),
    )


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
