"""coldlap from Python: the functions behind the commands.

Wrong input raises `InputError`. A job that fails is a result, not an exception.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from coldlap.core.base import Value
from coldlap.core.errors import CannotExportError, InputError, ProgramError
from coldlap.core.finding import Finding
from coldlap.core.job import Export, Plan, Preview
from coldlap.core.program import Program
from coldlap.core.request import Models, Request
from coldlap.core.result import Result, Run
from coldlap.experiments.base import Planner, experiment_named
from coldlap.experiments.frame import checked_plan, preview_of, request_of_run
from coldlap.lab import plan as planning
from coldlap.lab.entries import from_parameters
from coldlap.lab.lab import Lab
from coldlap.lab.needs import obstacle
from coldlap.lab.preview import Listed, catalog
from coldlap.lab.request import request_of
from coldlap.lab.schemas import copy_lab
from coldlap.measure import programs
from coldlap.orchestrate.environment import prefect_settings
from coldlap.orchestrate.flows import run_experiment
from coldlap.store import runs
from coldlap.store.home import Home
from coldlap.store.results import iter_results

# `run` should not wait for what only verdicts and imports need.
if TYPE_CHECKING:
    from coldlap.core.change import Change
    from coldlap.core.comparison import Comparison
    from coldlap.experiments.choose.answer import Choice
    from coldlap.experiments.profile.answer import Profile
    from coldlap.experiments.sustain import Sustaining
    from coldlap.imports.files import Imported

LabPath = str | Path | None
Names = str | Path | Sequence[str | Path]


def request(
    models: Names,
    *,
    configs: Names | None = None,
    pools: Names | None = None,
    runtime: str | None = None,
    weights: Literal["pretrained", "seeded"] | None = None,
    params: Mapping[str, Sequence[Value]] | None = None,
    laps: int | None = None,
    tokenizer: str | Path | None = None,
    require: Sequence[str] | None = None,
    repo: str | None = None,
    branch: str | None = None,
    commit: str | None = None,
    method: str | None = None,
    inputs: str | Path | None = None,
    shapes: Mapping[int, Sequence[str]] | None = None,
    ref: str | None = None,
    data: str | Path | None = None,
) -> Request:
    """What to measure. A model may be the path of a `.pte` file."""
    given = dict(locals())
    for key in ("models", "configs", "pools"):
        given[key] = _listed(given[key])
    return request_of(**given).with_whole_paths()


def plan(wanted: Request | Names, *, lab: LabPath = None) -> Plan:
    """The jobs that `run` would measure. Nothing is exported, downloaded or reserved."""
    return planning.plan(Lab.open(lab), Home.open(), _as_request(wanted), resolve=False)


def preview(wanted: Request | Names, *, lab: LabPath = None) -> Preview:
    """The plan, with what is cached, what is not set up and what it would cost."""
    planner, benchmark = Planner(Lab.open(lab), Home.open()), experiment_named(Run.experiment)
    return preview_of(planner, checked_plan(benchmark, planner, _as_request(wanted)))


def run(wanted: Request | Names, *, lab: LabPath = None) -> Run:
    """Exports, measures, stores and publishes."""
    found: Run = experiment(Run.experiment, lab=lab, **_as_request(wanted).parameters)
    return found


def resume(run_id: str, *, lab: LabPath = None) -> Any:
    """Measures what an earlier run of any experiment still lacks, and gives its answer."""
    home = Home.open()
    kind = experiment_named(runs.asked_in(home.db, run_id)[0])
    return run_experiment(Lab.open(lab), home, kind, request_of_run(home, run_id, kind), run_id)


def export(wanted: Request | Names, *, lab: LabPath = None) -> list[Program]:
    """Fills the cache. The first export that fails raises `ProgramError`."""
    try:
        return [programs.export(Home.open(), order) for order in exports(wanted, lab=lab)]
    except CannotExportError as error:
        raise ProgramError(str(error)) from error


def results(
    *,
    models: Names | None = None,
    pools: Names | None = None,
    since: datetime | None = None,
    limit: int | None = None,
    lab: LabPath = None,
) -> list[Result]:
    """Stored results, oldest first. A limit keeps the newest."""
    return list(each_result(models=models, pools=pools, since=since, limit=limit, lab=lab))


def each_result(
    *,
    models: Names | None = None,
    pools: Names | None = None,
    since: datetime | None = None,
    limit: int | None = None,
    laps: bool = True,
    lab: LabPath = None,
) -> Iterator[Result]:
    """As `results`, but one at a time, so that any number fits in memory."""
    if (names := _listed(models)) is not None:
        names += map(Lab.open(lab).full_name, names.copy())
    db, wanted = Home.open().db, _listed(pools)
    return iter_results(db, models=names, pools=wanted, since=since, limit=limit, laps=laps)


def experiment(name: str, *, lab: LabPath = None, **options: Any) -> Any:
    """Runs any experiment, and gives its answer. The options are the parameters of its flow."""
    kind = experiment_named(name)
    return run_experiment(Lab.open(lab), Home.open(), kind, from_parameters(kind.request, options))


def compare(a: str, b: str, *, lab: LabPath = None, **options: Any) -> "Comparison":
    """Is B slower than A? The options are the parameters of the flow `compare`."""
    found: Comparison = experiment("compare", lab=lab, a=a, b=b, **options)
    return found


def choose(
    wanted: Request | Names,
    *,
    metric: str | None = None,
    margin: float | None = None,
    budget_s: float | None = None,
    lab: LabPath = None,
) -> "Choice":
    """Races the configs and parameters of a request, and names the one to ship."""
    options = {"metric": metric, "margin": margin, "budget_s": budget_s}
    given = _as_request(wanted).parameters
    shared = {key: given[key] for key in given.keys() & Models.model_fields}
    found: Choice = experiment("choose", lab=lab, **shared, **options)
    return found


def profile(a: str, b: str | None = None, *, lab: LabPath = None, **options: Any) -> "Profile":
    """The time of each operator. The options are the parameters of the flow `profile`."""
    found: Profile = experiment("profile", lab=lab, a=a, b=b, **options)
    return found


def sustain(models: Names, *, lab: LabPath = None, **options: Any) -> "Sustaining":
    """Speed after minutes without rest. The options are the parameters of the flow `sustain`."""
    found: Sustaining = experiment("sustain", lab=lab, models=_listed(models), **options)
    return found


def changes(*, models: Names | None = None, pools: Names | None = None) -> "list[Change]":
    """The change points in the store, oldest first."""
    from coldlap.store.changes import find_changes

    return find_changes(Home.open(), _listed(models), _listed(pools))


def import_files(files: Names, *, params: Names | None = None) -> "Imported":
    """Adds other tools' results to the store, as `coldlap import` does."""
    from coldlap.imports import files as importing
    from coldlap.imports.source import Hints

    hints = Hints.model_validate({"params": _listed(params)})
    return importing.import_files(Home.open(), list(map(Path, _listed(files) or ())), hints)


def models(*, lab: LabPath = None) -> list[Listed]:
    """The catalog. A broken model is left out, with a warning."""
    return catalog(Lab.open(lab), Home.open())


def doctor(
    *, pools: Names | None = None, spend: bool = False, lab: LabPath = None
) -> list[Finding]:
    """`spend` allows a short run on pools that cost money."""
    from coldlap.doctor import checkup

    opened, home = Lab.open(lab), Home.open()
    os.environ.update(prefect_settings(home))  # Schedules are read by Prefect's own code.
    return list(checkup(opened, home, _listed(pools), spend))


def init(folder: str | Path) -> list[Path]:
    """Copies the built-in lab, and gives the files written. None is overwritten."""
    return copy_lab(Path(folder))[0]


def exports(wanted: Request | Names, *, lab: LabPath = None) -> list[Export]:
    """The programs that `export` would make."""
    asked, opened = _as_request(wanted), Lab.open(lab)
    python = opened.runtime(asked.runtime).export_python if asked.runtime else None
    orders = [order.but(python=python) for order in planning.exports_of(opened, asked, Home.open())]
    orders = [order for order in orders if order.suits_model]
    if why := next(filter(None, (obstacle(order, None) for order in orders)), None):
        raise InputError(why)
    return orders


def _as_request(wanted: Request | Names) -> Request:
    return wanted if isinstance(wanted, Request) else request(wanted)


def _listed(names: Names | None) -> list[str] | None:
    if names is None:
        return None
    return [str(names)] if isinstance(names, str | Path) else list(map(str, names))
