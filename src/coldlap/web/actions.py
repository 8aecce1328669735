"""The buttons of the pages, and what they ask of the flows. Each is a POST from its own form."""

from collections.abc import Sequence
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from coldlap.core.base import digest
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.result import Result, Series
from coldlap.experiments.base import experiment_named
from coldlap.imports.draft import IMPORTED
from coldlap.lab.entries import from_parameters
from coldlap.lab.lab import Lab
from coldlap.orchestrate.runs import cancel
from coldlap.store.changes import acknowledge, undo_acknowledgement
from coldlap.web.asked import Posted, name_in
from coldlap.web.form import Form
from coldlap.web.quote import Quote, quote, start_runs
from coldlap.web.site import Here, Site
from coldlap.web.wording import address

router = APIRouter(prefix="/actions")

Field = Annotated[str, fastapi.Form()]


@router.post("/measure")
def measure_again(
    request: Request, site: Here, form: Posted, series: Annotated[list[str], fastapi.Form()]
) -> Response:
    runs = measuring_all(site.lab, list(map(site.series, series)))
    return start_runs(request, form, [_quoted(site, "benchmark", each) for each in runs])


@router.post("/compare")
def compare(
    request: Request, site: Here, form: Posted, a: Field, b: Field, pool: Field
) -> Response:
    values = {"a": [a.strip()], "b": [b.strip()], "pool": [pool]}
    quoted, errors = Form(site, experiment_named("compare"), values).check()
    if not quoted:
        raise InputError(" ".join(errors.values()))
    return start_runs(request, form, [quoted])


@router.post("/compare-series")
def compare_series(request: Request, site: Here, form: Posted, a: Field, b: Field) -> Response:
    parameters = in_pairs(site.lab, site.series(a), site.series(b))
    return start_runs(request, form, [_quoted(site, "compare", parameters)])


@router.post("/cancel")
def cancel_run(site: Here, run: Field) -> Response:
    cancel(site.home, run)
    return RedirectResponse(address("runs", run), 303)


@router.post("/acknowledge")
def acknowledge_change(
    site: Here, form: Posted, change: Field, note: Field = "", undo: Field = ""
) -> Response:
    if undo:
        undo_acknowledgement(site.home, site.change(change).id)
    else:
        acknowledge(site.home, site.change(change), name_in(form), note.strip()[:1000])
    return RedirectResponse(address("changes", change), 303)


def again(lab: Lab, what: Result | Series) -> dict[str, Any]:
    """The parameters that add one more result to this series."""
    model = lab.models.get(what.model) if what.runtime != IMPORTED else None
    if not model or not lab.configs.suits(model, what.config):
        raise InputError(
            "The lab lacks this model or config, as it does for an imported result or a "
            ".pte file. Add it to the lab, or upload the file on the Measure page."
        )
    if "inputs" in what.params:
        raise InputError("It was fed a file of inputs. Give that file on the Measure page.")
    return {
        "models": [what.model],
        "configs": [what.config],
        "pools": [lab.pool(what.pool).name],
        "runtime": lab.runtime(what.runtime).name,
        "params": {name: [value] for name, value in what.params.items()},
    } | _weights(what)


def measuring_all(lab: Lab, listed: Sequence[Series]) -> list[dict[str, Any]]:
    """The parameters of few runs that measure just these series."""
    runs = [again(lab, series) for series in listed]
    for name in dict.fromkeys(name for series in listed for name in series.params):
        alike: dict[str, dict[str, Any]] = {}
        for run in runs:
            rest = run | {"params": run["params"] | {name: name in run["params"]}}
            if (first := alike.setdefault(digest(rest), run)) is not run and name in run["params"]:
                first["params"][name] += run["params"][name]
        runs = list(alike.values())
    return runs


def in_pairs(lab: Lab, a: Series, b: Series) -> dict[str, Any]:
    """The parameters that measure two series of one pool against each other."""
    for series in (a, b):
        again(lab, series)
    sides = {key: f"{s.model}:{s.config}@{s.runtime}" for key, s in {"a": a, "b": b}.items()}
    return sides | {"pool": a.pool, "params": a.params} | _weights(a)


def obstacle(lab: Lab, what: Result | Series) -> str | None:
    """Why it cannot be measured again from here."""
    try:
        again(lab, what)
    except ColdlapError as error:
        return str(error)
    return None


def _weights(what: Result | Series) -> dict[str, str]:
    return {} if what.weights == "unknown" else {"weights": what.weights}


def _quoted(site: Site, name: str, parameters: dict[str, Any]) -> Quote:
    experiment = experiment_named(name)
    return quote(site, experiment, from_parameters(experiment.request, parameters))
