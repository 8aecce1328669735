"""Checks a lab's deployments. Nothing here changes a server."""

from collections.abc import Collection
from typing import Any, NamedTuple

from prefect.utilities.schema_tools import validate
from prefect.utilities.schema_tools.validation import ValidationError

from coldlap.core.deployment import Deployment
from coldlap.core.errors import InputError, suggest
from coldlap.core.job import Plan
from coldlap.lab.lab import Lab
from coldlap.lab.request import BENCHMARK
from coldlap.lab.schedules import Rhythm, plan_of, rhythm_of
from coldlap.orchestrate.form import Schema, choices_in, form_of, with_full_names
from coldlap.orchestrate.labflows import load_flow
from coldlap.orchestrate.parts import PART
from coldlap.steps.preview import lacks
from coldlap.store.home import Home


class Checked(NamedTuple):
    spec: Deployment
    flow_name: str
    schema: Schema
    parameters: dict[str, Any]
    rhythm: Rhythm | None = None
    plan: Plan | None = None

    def lacks(self, lab: Lab, home: Home, elsewhere: Collection[str]) -> list[str]:
        return lacks(lab, home, self.plan, elsewhere) if self.plan else []


def check_deployments(lab: Lab, home: Home) -> list[Checked]:
    """Reads every file of the lab, and raises `InputError` at the first that is wrong."""
    choices = choices_in(lab)
    if PART in lab.deployments:
        raise lab.entries["deployments", PART].error(
            (), f"coldlap uses the name {PART}. Rename it."
        )
    flow = load_flow(lab, BENCHMARK)
    part = Deployment(name=PART, description="coldlap's own: the jobs of one pool, for its worker.")
    own = Checked(part, flow.name, form_of(flow.parameters.model_dump_for_openapi(), choices), {})
    return [*(_check(lab, home, spec, choices) for spec in lab.deployments.values()), own]


def fault_in(parameters: dict[str, Any], schema: Schema) -> tuple[str, str] | None:
    """The first parameter that the form would refuse, and why."""
    for key, value in parameters.items():
        if not (field := schema["properties"].get(key)):
            return key, f"the flow has no such parameter. {suggest(key, schema['properties'])}"
        offered = field.get("items", field).get("enum")
        for name in value if isinstance(value, list) else [value]:
            if offered and name not in offered:
                return (
                    key,
                    f"{name!r} is not one of its choices. {suggest(str(name), map(str, offered))}",
                )
        if field.get("type") == "array" and not isinstance(value, list):
            return key, f"give a list, as in [{value}]."
        try:
            validate({key: value}, schema, raise_on_error=True, ignore_required=True)
        except ValidationError:
            kind = field.get("type", "that the flow takes")
            return key, f"{value!r} is not of type {kind}. {field.get('description', 'Mend it.')}"
    return None


def _check(lab: Lab, home: Home, spec: Deployment, choices: dict[str, list[str]]) -> Checked:
    entry = lab.entries["deployments", spec.name]
    try:
        flow = load_flow(lab, spec.flow)
    except InputError as error:
        raise entry.error(("flow",), str(error)) from None
    schema = form_of(flow.parameters.model_dump_for_openapi(), choices)
    given = {key: value for key, value in spec.parameters.items() if value is not None}
    parameters = with_full_names(lab, schema, given)
    if fault := fault_in(parameters, schema):
        raise entry.error(("parameters", fault[0]), fault[1])
    if spec.schedule and (unset := set(schema.get("required", ())) - parameters.keys()):
        raise entry.error(("parameters",), f"a schedule needs a value for {min(unset)!r}. Add one.")
    return Checked(
        spec, flow.name, schema, parameters, rhythm_of(lab, spec), plan_of(lab, home, spec)
    )
