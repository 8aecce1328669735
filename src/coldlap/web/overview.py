"""The page to open each morning: what needs attention, and where each series stands."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from coldlap.core.base import Record
from coldlap.core.change import Change
from coldlap.core.device import Sighting
from coldlap.core.metric import Estimate
from coldlap.core.result import Result, Series, Silence
from coldlap.core.words import DAY_S
from coldlap.imports.draft import IMPORTED
from coldlap.store import devices
from coldlap.store.database import Database
from coldlap.store.results import open_failures, results_by_id
from coldlap.store.series import (
    count_series,
    find_series,
    matching,
    names_of,
    newest_values,
    series_where,
    silent,
)
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging, offset_of
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.svg import Sparkline, sparkline
from coldlap.web.wording import chosen_metric, natural

router = APIRouter()


_MOST_FAILURES = 300
_SPARK_POINTS = 40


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


class Latest(NamedTuple):
    series: Series
    metric: str
    value: Estimate | None
    """The last trusted one."""
    trusted: Result | None
    """The one behind the value."""
    last: Result
    spark: Sparkline


@router.get("/")
def overview(
    request: Request, site: Here, q: str = "", pool: str = "", page: PageNumber = 1
) -> Response:
    wanted = matching(q, pool=pool)
    total = count_series(site.db, wanted)
    listed = series_where(site.db, wanted, offset_of(page), PAGE_SIZE, last_runtime=IMPORTED)
    changes = site.changes(search=False)
    needs = attention(site.db, changes.changes)
    return render(
        request,
        "overview.html",
        attention=needs,
        firsts=site.firsts(needs.changes),
        searched=changes.complete,
        groups=by_pool(latest(site.db, listed)),
        pools=names_of(site.db, "pool"),
        total=total,
        paging=Paging(page, total > page * PAGE_SIZE),
    )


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


def latest(db: Database, listed: Sequence[Series]) -> list[Latest]:
    results = results_by_id(db, (i for s in listed for i in (s.last_result, s.last_trusted_result)))
    trusted = {s.id: results[s.last_trusted_result] for s in listed if s.last_trusted_result}
    metrics = {
        s.id: chosen_metric("", trusted[s.id].metrics if s.id in trusted else ()) for s in listed
    }
    recent = newest_values(db, metrics, _SPARK_POINTS)
    return [
        Latest(
            series,
            metrics[series.id],
            result.metrics.get(metrics[series.id]) if (result := trusted.get(series.id)) else None,
            result,
            results[series.last_result],
            sparkline(recent[series.id]),
        )
        for series in listed
    ]


def by_pool(rows: Sequence[Latest]) -> dict[str, list[Latest]]:
    """Under a heading for each pool. Imported history comes after all that was measured here."""
    groups: dict[str, list[Latest]] = {}
    for row in sorted(rows, key=lambda row: (*_place(row.series), natural(row.series.title))):
        is_imported, pool = _place(row.series)
        heading = f"{pool} (imported)" if is_imported and pool != IMPORTED else pool
        groups.setdefault(heading, []).append(row)
    return groups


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


def _place(series: Series) -> tuple[bool, str]:
    return series.runtime == IMPORTED, series.pool
