"""Checks a lab's deployments. Nothing here changes a server."""

import logging
from typing import Any, NamedTuple

from coldlap.core.addresses import without_secrets
from coldlap.core.deployment import Deployment
from coldlap.core.errors import InputError
from coldlap.core.job import Plan
from coldlap.core.request import with_public_labels
from coldlap.lab.lab import Lab
from coldlap.lab.schedules import Rhythm, plan_of, rhythm_of
from coldlap.orchestrate.environment import DIRECT, PART
from coldlap.orchestrate.flows import load_flow, warn_of_unused_flows
from coldlap.orchestrate.parameters import Schema, choices_in, fault_in, form_of, with_full_names
from coldlap.plugins import EXPERIMENTS
from coldlap.store.home import Home

log = logging.getLogger(__name__)

_DIRECT_IS = "coldlap's own: this flow with no defaults, as the dashboard starts it."


class Checked(NamedTuple):
    spec: Deployment
    flow_name: str
    schema: Schema
    parameters: dict[str, Any]
    rhythm: Rhythm | None = None
    plan: Plan | None = None


def check_deployments(lab: Lab, home: Home) -> list[Checked]:
    """Reads every file of the lab, and raises `InputError` at the first that is wrong."""
    lab.require_whole()  # A deployment that was left out would be deleted from the server.
    warn_of_unused_flows(lab)
    choices = choices_in(lab)
    for problem in lab.problems:
        log.warning("A broken config is left out. %s", problem)
    own = [
        Deployment(name=PART, description="coldlap's own: the jobs of one pool, for its worker."),
        *(
            Deployment(name=f"{DIRECT}{name}", flow=name, description=_DIRECT_IS)
            for name in sorted(EXPERIMENTS)
        ),
    ]
    for name in lab.deployments.keys() & {spec.name for spec in own}:
        raise lab.entries["deployments", name].error(
            (), f"coldlap uses the name {name}. Rename it."
        )
    found = [_check(lab, home, spec, choices) for spec in lab.deployments.values()]
    # These also take what is no name in the lab, such as a file or a release. The plan checks it.
    for spec in own:
        flow = load_flow(lab, spec.flow)
        schema = form_of(flow.parameters.model_dump_for_openapi(), None)
        found.append(Checked(spec, flow.name, schema, {}))
    return found


def _check(lab: Lab, home: Home, spec: Deployment, choices: dict[str, list[str]]) -> Checked:
    entry = lab.entries["deployments", spec.name]
    try:
        flow = load_flow(lab, spec.flow)
    except InputError as error:
        raise entry.error(("flow",), str(error)) from None
    schema = form_of(flow.parameters.model_dump_for_openapi(), choices)
    given = {key: value for key, value in spec.parameters.items() if value is not None}
    parameters = with_full_names(lab, schema, with_public_labels(given))
    if fault := fault_in(parameters, schema):
        raise entry.error(("parameters", fault[0]), without_secrets(fault[1]))
    if spec.schedule and (unset := set(schema.get("required", ())) - parameters.keys()):
        raise entry.error(("parameters",), f"a schedule needs a value for {min(unset)!r}. Add one.")
    return Checked(
        spec, flow.name, schema, parameters, rhythm_of(lab, spec), plan_of(lab, home, spec)
    )
