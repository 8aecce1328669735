"""The Measure page. Its address holds the whole form, so a plan can be linked and reloaded."""

from collections.abc import Iterable
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from coldlap.core.errors import unknown
from coldlap.core.metric import METRICS
from coldlap.core.requirement import QUALITY
from coldlap.lab.preview import preview
from coldlap.web.asked import Posted
from coldlap.web.measure.checking import Checked, check
from coldlap.web.measure.fields import Form, Values
from coldlap.web.measure.kinds import KINDS, Kind
from coldlap.web.measure.outlook import outlook
from coldlap.web.measure.receiving import limit_mb, receive, too_large
from coldlap.web.measure.starting import start_runs
from coldlap.web.render import render
from coldlap.web.site import Here, Site
from coldlap.web.views.farm import farm_now

router = APIRouter()

_ROOM_FOR_FIELDS = 100_000
"""Bytes of a form that are not its files."""


@router.get("/measure")
def measure(request: Request, site: Here, kind: str = "run", plan: bool = False) -> Response:
    form = Form(site.lab, site.home, _values(request.query_params.multi_items()))
    site.poller.refresh(form.lab)
    checked = check(_kind(kind), form) if plan else Checked({}, None, {})
    return _page(request, site, kind, form, checked)


@router.post("/actions/plan")
async def show_plan(request: Request, site: Here, kind: str = "run") -> Response:
    """Keeps the files that were chosen. Too much is refused before any of it is read."""
    if not (size := request.headers.get("content-length", "")).isdecimal():
        raise HTTPException(411, "Send the form with a Content-Length.")
    values: Values = {}
    errors = {"program": too_large(), "a_program": too_large()}
    if int(size) <= limit_mb() * 10**6 + _ROOM_FOR_FIELDS:
        async with request.form(max_files=100) as sent:
            values, errors = await run_in_threadpool(receive, site.home, sent)
    if errors:
        form, refused = Form(site.lab, site.home, values), Checked({}, None, errors)
        return await run_in_threadpool(_page, request, site, kind, form, refused)
    query = urlencode({"kind": kind, **values, "plan": 1}, doseq=True)
    return RedirectResponse(f"/measure?{query}#outcome", 303)


@router.post("/actions/start")
def start(request: Request, site: Here, sent: Posted, kind: str = "run") -> Response:
    form = Form(site.lab, site.home, _values(sent.multi_items()))
    if (checked := check(_kind(kind), form)).errors:
        return _page(request, site, kind, form, checked)
    return start_runs(request, sent, _kind(kind), [checked.parameters])


def _page(request: Request, site: Site, kind: str, form: Form, checked: Checked) -> Response:
    shown = checked.plan and preview(form.lab, site.home, checked.plan)
    pools = checked.plan and shown and outlook(site.home, farm_now(site), checked.plan, shown.jobs)
    configs = {name: form.lab.configs.of(model) for name, model in form.lab.models.items()}
    page = render(
        request,
        "measure.html",
        kinds=KINDS,
        kind=_kind(kind),
        kind_name=kind,
        lab=form.lab,
        sides=[f"{name}:{each}" for name, listed in configs.items() for each in listed],
        configs=dict.fromkeys(each for listed in configs.values() for each in listed),
        paid=[name for name, pool in form.lab.pools.items() if pool.abilities.paid],
        metrics=[*METRICS, QUALITY],
        form=form,
        errors=checked.errors,
        preview=shown,
        outlook=pools,
        limit_mb=limit_mb(),
        too_large=too_large(),
    )
    page.status_code = 400 if checked.errors and request.method == "POST" else 200
    return page


def _kind(name: str) -> Kind:
    if name not in KINDS:
        raise unknown("kind", name, KINDS)
    return KINDS[name]


def _values(items: Iterable[tuple[str, object]]) -> Values:
    values: Values = {}
    for field, value in items:
        if field not in ("kind", "plan") and str(value).strip():
            values.setdefault(field, []).append(str(value).strip())
    return values
