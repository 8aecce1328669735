"""Starts runs through Prefect, after asking where they would spend money."""

from collections.abc import Sequence

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from coldlap.orchestrate.trigger import start_flow
from coldlap.system.network import credentials
from coldlap.web.measure.fields import Parameters
from coldlap.web.measure.kinds import Kind
from coldlap.web.measure.outlook import costs
from coldlap.web.render import render
from coldlap.web.site import site_of
from coldlap.web.wording import address


def name_in(form: FormData) -> str:
    """Who is asking: the name that was typed, or else the user who logged in."""
    return str(form.get("by", "")).strip()[:100] or (credentials() or "").partition(":")[0]


def start_runs(
    request: Request, form: FormData, kind: Kind, runs: Sequence[Parameters]
) -> Response:
    site = site_of(request)
    plans = [kind.plan(site.lab, site.home, parameters) for parameters in runs]
    lines = [line for plan in plans for cost in costs(site.home, plan).values() for line in cost]
    if lines and form.get("spend") != "yes":
        return render(request, "spend.html", lines=lines, kind=kind, fields=form.multi_items())
    by = name_in(form) or "the dashboard"
    ids = [start_flow(site.home, site.lab, kind.flow, parameters, by).id for parameters in runs]
    return RedirectResponse(address("runs", *ids) if len(ids) == 1 else "/runs", 303)
