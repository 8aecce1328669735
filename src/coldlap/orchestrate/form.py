"""The schema of a flow's parameters, with the lab's names as the choices of the run form."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry

from coldlap.core.errors import suggest
from coldlap.core.request import is_program
from coldlap.core.runtime import RELEASE
from coldlap.lab.lab import Lab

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


def form_of(schema: Schema, choices: Mapping[str, Sequence[str]] | None) -> Schema:
    """The server holds each run to this schema, so a parameter can only name what the lab has."""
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
