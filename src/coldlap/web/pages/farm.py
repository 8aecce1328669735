"""The farm, live."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from coldlap.store.activity import thinned_readings
from coldlap.web.charts.farm import temperature_figure, timeline_figure
from coldlap.web.charts.sparkline import heat_curve
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.views.farm import days_of, farm_now

router = APIRouter()

_CURVE_S, _CURVE_STEP_S = 3600, 30
_LISTED = 50


@router.get("/farm")
def farm(request: Request, site: Here, hours: Annotated[int, Query(ge=1, le=24)] = 24) -> Response:
    end = time.time()
    start, now = end - hours * 3600, farm_now(site)
    days = days_of(site.db, now.units, start, end)
    # Far finer than the day's, or a phone that has just got hot would not look it.
    recent = thinned_readings(
        site.db, (unit.id for unit in now.units), end - _CURVE_S, _CURVE_STEP_S
    )
    curves = {u.id: heat_curve(recent[u.id], u.limit_c, end - _CURVE_S, end) for u in now.units}
    page = render(
        request,
        "farm.html",
        farm=now,
        askers=site.askers.of({waiter.run for waiter in now.waiting[:_LISTED] if waiter.run}),
        listed=_LISTED,
        days={day.id: day for day in days},
        curves=curves,
        hours=hours,
        now=end,
        timeline=timeline_figure(days, start, end),
        temperatures=temperature_figure(days, start, end),
    )
    site.poller.refresh(site.lab)
    return page
