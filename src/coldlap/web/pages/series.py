"""A series."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from coldlap.store.results import results_by_id
from coldlap.web.asked import moment
from coldlap.web.charts.trend import trend
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.views.parameters import obstacle
from coldlap.web.views.sweep import relatives
from coldlap.web.views.sweep_lines import varying_in
from coldlap.web.views.trend import trend_of
from coldlap.web.wording import utc

router = APIRouter()

_LISTED = 12


@router.get("/series/{series_id}")
def series_page(
    request: Request,
    site: Here,
    series_id: str,
    metric: str = "",
    unit: str = "",
    since: str = "",
    until: str = "",
    untrusted: Literal["", "hide"] = "",
) -> Response:
    series = site.series(series_id)
    window = moment(since, "since"), moment(until, "until")
    search = site.changes()
    shown = trend_of(
        site.db, series, search.changes, metric, unit, *window, hide_untrusted=bool(untrusted)
    )
    ids = [point.id for point in reversed(shown.points[-_LISTED:])]
    last = list(map(results_by_id(site.db, ids).__getitem__, ids))
    return render(
        request,
        "series.html",
        series=series,
        trend=shown,
        search=search,
        last=last,
        firsts=site.firsts(shown.changes),
        program=next((result.program for result in last if result.program), None),
        chart=shown.points and trend(shown.points, shown.metric, shown.marks, shown.units),
        older=shown.older_than and utc(shown.older_than).isoformat(),
        swept=varying_in(relatives(site.db, series)),
        obstacle=obstacle(site.lab, series),
    )
