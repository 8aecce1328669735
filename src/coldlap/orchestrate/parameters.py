"""The parameters of flows, and Prefect's run form with the lab's names as its choices.

Each parameter follows from a request's field. The named ones are for a lab's own flows.
"""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from types import GenericAlias, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

from jsonschema import Draft202012Validator
from pydantic import Field
from referencing import Registry

from coldlap.core.errors import suggest
from coldlap.core.request import BaseRequest, OnOnePool, Request, is_program
from coldlap.core.runtime import RELEASE
from coldlap.lab.lab import Lab

if TYPE_CHECKING:
    from prefect import Flow


def parameter_of(kind: type[BaseRequest], name: str) -> Any:
    """The field's type in JSON's terms. The form's `choices` are filled in from the lab."""
    field, option = kind.model_fields[name], kind.options()[name]
    choices = "nothing" if option.kind == "file" else option.choices
    about = Field(
        description=field.description, json_schema_extra={"choices": choices} if choices else None
    )
    plain = _plain(field.annotation)
    return Annotated[
        plain if field.is_required() or default_of(kind, name) else plain | None, about
    ]


def default_of(kind: type[BaseRequest], name: str) -> object:
    """What the form starts with. None leaves it empty, which means the field's default."""
    default = kind.model_fields[name].default
    return default if isinstance(default, str | int | float) else None


def _plain(kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _plain(arguments[0])
    if origin is tuple:
        return GenericAlias(list, _plain(arguments[0]))
    if origin is dict:
        return GenericAlias(dict, (str, _plain(arguments[1])))
    if origin in (Union, UnionType):
        return reduce(or_, map(_plain, arguments))
    return str if kind is Path else kind


Resume = Annotated[
    str | None,
    Field(description="The id of a run. What it lacks is measured, and no other field is used."),
]
Models = parameter_of(Request, "models")
Configs = parameter_of(Request, "configs")
Pools = parameter_of(Request, "pools")
PoolName = parameter_of(OnOnePool, "pool")
Runtime = parameter_of(Request, "runtime")
Ref = parameter_of(Request, "ref")
Laps = parameter_of(Request, "laps")
Sweep = parameter_of(Request, "params")
WeightsChoice = parameter_of(Request, "weights")
Label = parameter_of(Request, "commit")
Tokenizer = parameter_of(Request, "tokenizer")
Method = parameter_of(Request, "method")
Inputs = parameter_of(Request, "inputs")
Data = parameter_of(Request, "data")
Shapes = parameter_of(Request, "shapes")
Require = parameter_of(Request, "require")


Schema = dict[str, Any]


def choices_in(lab: Lab) -> dict[str, list[str]]:
    configs = (config for model in lab.models.values() for config in model.configs)
    return {
        "models": list(lab.models),
        "configs": list(dict.fromkeys([*configs, *lab.configs])),
        "pools": list(lab.pools),
        "runtimes": list(dict.fromkeys([*lab.runtimes, *_releases_named(lab)])),
    }


def _releases_named(lab: Lab) -> list[str]:
    """A release needs no file, so the form offers those that a pool or a deployment names."""
    names = [pool.runtime for pool in lab.pools.values()]
    names += [str(each.parameters.get("runtime")) for each in lab.deployments.values()]
    return [name for name in names if re.fullmatch(RELEASE, name)]


def form_of(flow: "Flow[..., Any]", choices: Mapping[str, Sequence[str]] | None) -> Schema:
    """The server holds each run to this schema, so a parameter can only name what the lab has."""
    schema = flow.parameters.model_dump_for_openapi()
    fields = {
        name: _field(field, choices or {})
        for name, field in schema["properties"].items()
        if choices is None or field.get("choices") in (None, *choices)
    }
    return schema | {"properties": fields, "additionalProperties": False}


def with_full_names(lab: Lab, schema: Schema, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The form offers each model once, so aliases give way to names."""

    def spelt_out(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(spelt_out, value))
        return lab.full_name(value) if isinstance(value, str) and not is_program(value) else value

    models = {
        key for key, field in schema["properties"].items() if field.get("choices") == "models"
    }
    return {key: spelt_out(value) if key in models else value for key, value in parameters.items()}


def fault_in(parameters: Mapping[str, Any], schema: Schema) -> tuple[str, str] | None:
    """The first parameter that the form would refuse, and why."""
    validator = Draft202012Validator(schema | {"required": []}, registry=Registry())
    for key, value in parameters.items():
        if (field := schema["properties"].get(key)) is None:
            return key, f"the flow has no such parameter. {suggest(key, schema['properties'])}"
        offered = field.get("items", field).get("enum")
        for name in value if isinstance(value, list) else [value]:
            if offered and name not in offered:
                nearest = suggest(str(name), map(str, offered))
                return key, f"{name!r} is not one of its choices. {nearest}"
        if field.get("type") == "array" and not isinstance(value, list):
            return key, f"give a list, as in [{value}]."
        if value is not None and not validator.is_valid({key: value}):
            kind = field.get("type", "that the flow takes")
            return key, f"{value!r} is not of type {kind}. {field.get('description', 'Fix it.')}"
    return None


def _field(field: Schema, choices: Mapping[str, Sequence[str]]) -> Schema:
    # The form would draw "X or null" as two tabs. Leaving a field empty says the same.
    arms = [arm for arm in field.get("anyOf", ()) if arm != {"type": "null"}]
    if len(arms) == 1 and field.get("default", "") is None:
        field = {key: field[key] for key in field.keys() - {"anyOf", "default"}} | arms[0]
    if not (offered := choices.get(field.get("choices", ""))):
        return field
    one_of = {"type": "string", "enum": list(offered)}
    return field | ({"items": one_of} if field.get("type") == "array" else one_of)
