"""Changes: a list of them, and one with its evidence."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from coldlap.store.series import newest_points, oldest_points, points_by_id
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging, offset_of
from coldlap.web.charts.trend import trend
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.views.trend import mark_of

router = APIRouter()

_AROUND = 60


@router.get("/changes")
def changes(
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
