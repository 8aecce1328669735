"""The page to open each morning, and the list of all series."""

from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from coldlap.core.metric import Estimate
from coldlap.core.result import Result, Series
from coldlap.imports.draft import IMPORTED
from coldlap.store.database import Database
from coldlap.store.results import results_by_id
from coldlap.store.series import (
    count_series,
    matching,
    names_of,
    newest_series,
    newest_values,
    series_where,
)
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging, offset_of
from coldlap.web.attention import attention, scheduled_in
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.standings import standings
from coldlap.web.svg import Sparkline, sparkline
from coldlap.web.wording import chosen_metric, natural

router = APIRouter()


_SPARK_POINTS = 40
_NEWEST_SERIES = 8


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
def overview(request: Request, site: Here) -> Response:
    if request.query_params.keys() & {"q", "pool", "page"}:
        return RedirectResponse(f"/series?{request.url.query}")
    scheduled = scheduled_in(site.db)
    needs = attention(site.db, site.changes(), scheduled)
    newest = (
        [] if scheduled.watches else newest_series(site.db, _NEWEST_SERIES, but_runtime=IMPORTED)
    )
    return render(
        request,
        "overview.html",
        attention=needs,
        firsts=site.firsts([*needs.changes, *needs.suspected]),
        standings=standings(site.db, scheduled, needs),
        groups=by_pool(latest(site.db, newest)),
        total=count_series(site.db),
    )


@router.get("/series")
def all_series(
    request: Request, site: Here, q: str = "", pool: str = "", page: PageNumber = 1
) -> Response:
    wanted = matching(q, pool=pool)
    total = count_series(site.db, wanted)
    listed = series_where(site.db, wanted, offset_of(page), PAGE_SIZE, last_runtime=IMPORTED)
    return render(
        request,
        "all_series.html",
        groups=by_pool(latest(site.db, listed)),
        pools=names_of(site.db, "pool"),
        total=total,
        paging=Paging(page, total > page * PAGE_SIZE),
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


def _place(series: Series) -> tuple[bool, str]:
    return series.runtime == IMPORTED, series.pool
