"""A series over time, the list of changes, and one change with its evidence."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from coldlap.core.change import Change
from coldlap.core.comparison import percent
from coldlap.core.result import Point, Series
from coldlap.store.changes import SEARCHED_POINTS
from coldlap.store.database import Database
from coldlap.store.results import results_by_id
from coldlap.store.series import newest_points, oldest_points, points_by_id
from coldlap.web.actions import obstacle
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging, moment, offset_of
from coldlap.web.charts.trend import Mark, trend
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.sweep_lines import varying_in
from coldlap.web.sweeps import relatives
from coldlap.web.wording import chosen_metric, in_order, utc

router = APIRouter()


_LISTED = 12
_AROUND = 60


class Trend(NamedTuple):
    series: Series
    points: list[Point]
    metric: str
    metrics: list[str]
    units: list[str]
    changes: list[Change]
    """Those that `coldlap changes --all` lists for the series."""
    older_than: float | None
    """Set where the stretch is cut short."""

    @property
    def marks(self) -> list[Mark]:
        start, end = self.points[0].ended_at, self.points[-1].ended_at
        marks = (mark_of(change, self.metric) for change in self.changes)
        return [mark for mark in marks if mark and start - 1 <= mark.at <= end + 1]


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


@router.get("/changes")
def changes_page(
    request: Request, site: Here, show: Literal["", "open", "all"] = "", page: PageNumber = 1
) -> Response:
    """It lists what `coldlap changes` lists, and with `all` what `--all` does."""
    found = site.changes()
    listed = [
        change
        for change in reversed(found.changes)
        if (show == "all" or change.status != "dismissed")
        and not (show == "open" and change.acknowledged_at)
    ]
    shown = listed[offset_of(page) :][:PAGE_SIZE]
    return render(
        request,
        "changes.html",
        changes=shown,
        firsts=site.firsts(shown),
        total=len(listed),
        search=found,
        paging=Paging(page, len(listed) > page * PAGE_SIZE),
    )


@router.get("/changes/{change_id}")
def change_page(request: Request, site: Here, change_id: str) -> Response:
    change = site.change(change_id)
    at, mark = change.at.timestamp(), mark_of(change, change.metric)
    before = newest_points(site.db, [change.series], _AROUND, until=at)[change.series]
    points = [*before, *oldest_points(site.db, change.series, _AROUND, since=at)]
    chart = trend(points, change.metric, [mark] if mark else [])
    ends = points_by_id(site.db, (change.span.old, change.span.new))
    commits = [ends[each].commit for each in (change.span.old, change.span.new)]
    first = site.firsts([change]).get(change.result)
    return render(request, "change.html", change=change, first=first, chart=chart, commits=commits)


def trend_of(
    db: Database,
    series: Series,
    changes: Sequence[Change],
    metric: str = "",
    unit: str = "",
    since: float | None = None,
    until: float | None = None,
    *,
    hide_untrusted: bool = False,
) -> Trend:
    points = newest_points(db, [series.id], SEARCHED_POINTS, since=since, until=until)[series.id]
    metrics = in_order(dict.fromkeys(name for point in points for name in point.metrics))
    metric = chosen_metric(metric, metrics)
    shown = [
        point
        for point in points
        if unit in ("", point.device)
        and not (hide_untrusted and point.status == "measured" and not point.trusted)
    ]
    return Trend(
        series,
        shown,
        metric,
        metrics,
        sorted({point.device for point in points if point.device}),
        [change for change in changes if change.series == series.id],
        points[0].ended_at if len(points) == SEARCHED_POINTS else None,
    )


def mark_of(change: Change, metric: str) -> Mark | None:
    ratio = change.ratio if metric == change.metric else change.also.get(metric)
    if not ratio or change.status == "dismissed":
        return None
    confirmed = change.status == "confirmed"
    if confirmed and change.confirmation and metric == change.metric:
        ratio = change.confirmation.ratio
    return Mark(change.at.timestamp(), percent(ratio) + ("" if confirmed else "?"), confirmed)
