"""What the page can start: each flow, the fields of its form, and how its jobs are planned."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from coldlap.core.job import Job, Plan
from coldlap.core.request import Request
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.lab.request import request_of
from coldlap.orchestrate import profiling
from coldlap.orchestrate.choosing import asked_in
from coldlap.orchestrate.comparing import question_of
from coldlap.steps.choose import plan_choice
from coldlap.steps.compare import plan_both
from coldlap.steps.profile import plan_sides
from coldlap.store.home import Home
from coldlap.web.measure import fields as f


class Kind(NamedTuple):
    label: str
    flow: str
    fields: Mapping[str, f.Reader]
    """In the order in which they are read, and blamed for a plan that fails."""
    needs: Mapping[str, str]
    """The parameters that must be there, each with what to say beside its field if it is not.

    Nothing can be planned without the first.
    """
    plan: Callable[[Lab, Home, f.Parameters], Plan]
    about_time: str = ""


def _plan_run(lab: Lab, home: Home, parameters: f.Parameters) -> Plan:
    return plan(lab, home, request_of(**parameters), resolve=False)


def _plan_comparison(lab: Lab, home: Home, parameters: f.Parameters) -> Plan:
    question = question_of(**{"b": parameters["a"]} | parameters)
    return _as_plan(plan_both(lab, home, question, resolve=False))


def _plan_profile(lab: Lab, home: Home, parameters: f.Parameters) -> Plan:
    sides = plan_sides(lab, home, profiling.request_of(**parameters), resolve=False)
    return _as_plan([job for _, job in sides])


def _plan_choice(lab: Lab, home: Home, parameters: f.Parameters) -> Plan:
    return plan_choice(lab, home, *asked_in(**parameters))


def _as_plan(jobs: Sequence[Job]) -> Plan:
    request = Request(models=[job.export.model.name for job in jobs], pools=[jobs[0].pool.name])
    return Plan(run=jobs[0].run, request=request, jobs=tuple(jobs))


_FEED: dict[str, f.Reader] = {"method": f.text, "inputs": f.inputs, "shapes": f.shapes}
_SIDES: dict[str, f.Reader] = {
    "a": f.side_model,
    "a_program": f.side_program,
    "b": f.side_model,
    "b_program": f.side_program,
    "pool": f.text,
    "a_runtime": f.side_runtime,
    "a_ref": f.side_ref,
    "b_runtime": f.side_runtime,
    "b_ref": f.side_ref,
    "params": f.settings,
    "weights": f.text,
    **_FEED,
}
_MODELS: dict[str, f.Reader] = {
    "models": f.models,
    "program": f.program,
    "configs": f.names,
    "pools": f.names,
    "runtime": f.text,
    "ref": f.ref,
    "params": f.sweep,
    "weights": f.text,
    **_FEED,
    "require": f.requirements,
}
_NO_SIDE = "Choose a model or upload a program."
_NEEDS = {"models": _NO_SIDE, "pools": "Choose at least one pool."}

RUN = Kind("Run", "benchmark", _MODELS | {"laps": f.count}, _NEEDS, _plan_run)
CHOOSE = Kind(
    "Choice",
    "choose",
    _MODELS | {"metric": f.text},
    _NEEDS,
    _plan_choice,
    "A choice drops clear losers early, and measures the best again, so its laps are an estimate.",
)
COMPARE = Kind(
    "Comparison",
    "compare",
    _SIDES,
    {"a": _NO_SIDE, "b": "Give side B a model, a program, a runtime or a ref of its own."},
    _plan_comparison,
    "A comparison takes laps until it has a verdict, so it may cost several times as much.",
)
PROFILE = Kind("Profile", "profile", _SIDES | {"laps": f.count}, {"a": _NO_SIDE}, _plan_profile)
KINDS = {"run": RUN, "compare": COMPARE, "profile": PROFILE, "choose": CHOOSE}
