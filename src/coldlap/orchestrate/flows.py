"""The flow of each experiment, and the lab's own flows. Prefect is imported only to make one."""

import importlib.util
import inspect
import logging
import re
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from coldlap.core.answer import Answer
from coldlap.core.errors import InputError, unknown
from coldlap.core.job import by_pool
from coldlap.core.request import BaseRequest, without_emptied
from coldlap.experiments.base import Group, Planner, experiment_named, jobs_in
from coldlap.experiments.frame import (
    AnyExperiment,
    carry_out,
    checked_plan,
    request_of_run,
    require_setup,
)
from coldlap.lab.entries import from_parameters
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.lab.runtimes import missing_runtimes
from coldlap.measure.work import Work
from coldlap.orchestrate.current import (
    current_flow_run,
    current_lab,
    is_scheduled,
    pays_for_language_models,
    pools_served,
    save_run,
    session,
    show_markdown,
    this_run,
)
from coldlap.orchestrate.tasks import RunFailedError
from coldlap.output.blocks import markdown_of
from coldlap.plugins import EXPERIMENTS
from coldlap.pools.kinds import driver_for
from coldlap.store.answers import find_answer
from coldlap.store.home import Home

if TYPE_CHECKING:
    from prefect import Flow

log = logging.getLogger(__name__)

_PACKAGED = BUILT_IN / "flows"
_RESERVED = ("benchmark", "compare", "choose", "profile")
"""A lab's file of one of these names is never run, so that upgrades reach every lab."""

_asked_here: ContextVar[tuple[BaseRequest, Sequence[Group]] | None] = ContextVar(
    "asked", default=None
)
"""The request of a command in this process, with its plan. It may hold what no server may take."""


def run_experiment(
    lab: Lab, home: Home, experiment: AnyExperiment, request: BaseRequest, resume: str | None = None
) -> Any:
    """Runs it in this process, as a flow if a Prefect server runs, and returns its answer."""
    warn_of_unused_flows(lab)
    planner = Planner(lab, home)
    if _has_packaged_flow(experiment):
        _prepare(lab, home, groups := experiment.plan(planner, request))
    else:
        require_setup(planner, groups := checked_plan(experiment, planner, request))
    token = _asked_here.set((request, groups))
    try:
        with session(home, lab) as has_server:
            if not has_server:
                return _conduct(experiment, {}, resume)
            shown = request.model_dump(
                mode="json", include=_parameters(experiment), exclude_unset=True
            )
            return _call(flow_of(experiment), shown | {"resume": resume})
    except RunFailedError as failure:
        return failure.run
    finally:
        _asked_here.reset(token)


def flow_of(experiment: AnyExperiment) -> "Flow[..., Any]":
    """The flow whose parameters are the fields of the experiment's request."""
    from prefect import Flow

    from coldlap.orchestrate.parameters import Resume, default_of, parameter_of

    def conduct(resume: str | None = None, **given: Any) -> Answer:
        return _conduct(experiment, given, resume)

    kind, keyword = experiment.request, inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter(
            name,
            keyword,
            annotation=parameter_of(kind, name),
            default=inspect.Parameter.empty
            if kind.model_fields[name].is_required()
            else default_of(kind, name),
        )
        for name in kind.options()
        if name in _parameters(experiment)
    ]
    parameters.append(inspect.Parameter("resume", keyword, annotation=Resume, default=None))
    vars(conduct)["__signature__"] = inspect.Signature(parameters)
    # The request checks the parameters, with messages that name the mend.
    return Flow(
        conduct,
        name=experiment.name,
        description=experiment.__doc__,
        validate_parameters=False,
        persist_result=False,
    )


def is_labs_own(lab: Lab, name: str) -> bool:
    """Whether a deployment's `flow` means a file of the lab, and not an experiment."""
    has_file = (lab.folder("flows") / f"{name}.py").is_file()
    return name not in _RESERVED and (has_file or name not in EXPERIMENTS)


def load_flow(lab: Lab, name: str, *, own: bool) -> "Flow[..., Any]":
    """In a file of the lab's own, it is the flow that is named like the file, or the only one."""
    from prefect import Flow

    if not own:
        return flow_of(experiment_named(name))
    if not (file := lab.folder("flows") / f"{name}.py").is_file():
        files = (each.stem for each in file.parent.glob("[!_]*.py"))
        raise unknown(f"flow in {file.parent}:", name, {*files, *EXPERIMENTS})
    found = {key: each for key, each in vars(_module_in(file)).items() if isinstance(each, Flow)}
    if name not in found and len(found) != 1:
        raise InputError(f"{file} has no flow named {name}. Put @flow on a function of that name.")
    return found.get(name) or found.popitem()[1]


def warn_of_unused_flows(lab: Lab) -> None:
    folder = lab.folder("flows")
    unused = [f"{name}.py" for name in _RESERVED if (folder / f"{name}.py").is_file()]
    if unused and folder != _PACKAGED:
        log.warning(
            "coldlap runs its own flows in place of %s in %s. Delete each, or deploy it under a "
            "name of its own.",
            ", ".join(sorted(unused)),
            folder,
        )


def _conduct(experiment: AnyExperiment, given: dict[str, Any], resume: str | None) -> Answer:
    lab, home, asked = current_lab(), Home.open(), _asked_here.get()
    request, groups = asked or (from_parameters(experiment.request, without_emptied(given)), None)
    if _has_packaged_flow(experiment):
        flow = getattr(_module_in(_PACKAGED / f"{experiment.name}.py"), experiment.name)
        own: Answer = flow(request.with_whole_paths(), resume)
        return own
    with this_run(resume) as run:
        if resume and not asked:
            # Whatever else the form held, only what that run was asked may be filed under it.
            request = request_of_run(home, resume, experiment)
        planner = Planner(lab, home, pays_for_language_models())
        groups = groups or checked_plan(experiment, planner, request)
        save_run(home, run, experiment.name, request.with_whole_paths())
        if not (answer := _answer_from_elsewhere(experiment, home, run, request, groups)):
            if not asked:
                require_setup(planner, groups)
            work = Work(lab, home, run, scheduled=is_scheduled())
            answer = carry_out(experiment, work, request, groups)
    if is_scheduled():
        from coldlap.orchestrate.alerts import alert_on_answer, notify

        alert_on_answer(home, experiment, answer, notify)
    if current_flow_run():
        key = re.sub("[^a-z0-9]", "-", experiment.label.lower())
        show_markdown(markdown_of(experiment.blocks(answer)), key)
    return answer


def _answer_from_elsewhere(
    experiment: AnyExperiment, home: Home, run: str, request: BaseRequest, groups: Sequence[Group]
) -> Answer | None:
    """None unless the pools are another machine's, whose worker then carries the run out."""
    pools = {group.pool.name for group in groups}
    if (served := pools_served()) is None or pools <= set(served):
        return None
    from coldlap.orchestrate.parts import ran_elsewhere

    if not ran_elsewhere(experiment.name, request.parameters | {"resume": run}, pools, served):
        return None
    answer: Answer | None = find_answer(home.db, experiment.answer, run)
    return answer


def _prepare(lab: Lab, home: Home, groups: Sequence[Group]) -> None:
    """Refuses a run that could not publish or has no runtime, and starts what is slow to start."""
    home.require_addresses()
    jobs = jobs_in(groups)
    if missing := missing_runtimes(lab, jobs):
        raise InputError(f"{missing[0]} {lab.whereabouts}")
    for pool, (job, *_) in by_pool(jobs):
        driver_for(pool, home).start_early(lab.runtime(job.runtime))


def _call(flow: "Flow[..., Any]", parameters: dict[str, Any]) -> Any:
    from prefect.exceptions import Abort

    try:
        return flow(**{key: value for key, value in parameters.items() if value is not None})
    except Abort as abort:
        raise abort.__cause__ or abort from None


def _has_packaged_flow(experiment: AnyExperiment) -> bool:
    return (_PACKAGED / f"{experiment.name}.py").is_file()


def _parameters(experiment: AnyExperiment) -> set[str]:
    return {
        name for name, option in experiment.request.options().items() if not option.carries_code
    }


def _module_in(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"coldlap_flow_{file.stem}", file)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(
            f"{file} does not load: {type(error).__name__}: {error}. Fix it."
        ) from None
    return module


def __getattr__(name: str) -> "Flow[..., Any]":
    """Resolves the names that `environment.entry_point` gives."""
    kind, _, flow = name.partition("_")
    if kind not in ("own", "experiment"):
        raise AttributeError(name)
    return load_flow(current_lab(), flow, own=kind == "own")
