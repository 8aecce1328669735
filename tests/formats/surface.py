"""What programs can rely on. At a release: python -m tests.formats.surface > FOLDER/surface.txt"""

import inspect

from coldlap import api
from coldlap.cli.main import COMMANDS, module_of, parser_of
from coldlap.core import errors
from coldlap.core.change import Change
from coldlap.core.comparison import Comparison
from coldlap.core.job import Preview
from coldlap.core.result import Run


def surface():
    """Each thing with the names that it offers."""
    found = {"errors": [name for name in vars(errors) if name.endswith("Error")]}
    for name, function in vars(api).items():
        if inspect.isfunction(function) and function.__module__ == api.__name__ and name[0] != "_":
            found[f"api.{name}"] = list(inspect.signature(function).parameters)
    for name in COMMANDS:
        parser = parser_of(name, module_of(name))
        flags = [flag for action in parser._actions for flag in action.option_strings]
        found[f"coldlap {name}"] = flags
    for model in (Run, Comparison, Change, Preview):
        schema = model.model_json_schema(mode="serialization")
        found[model.__name__] = list(dict.fromkeys(_keys(schema, schema.get("$defs", {}), "")))
    return found


def _keys(schema, definitions, path):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for key, field in schema.get("properties", {}).items():
        yield path + key
        yield from _keys(field, definitions, f"{path}{key}.")
    for inner in (
        *schema.get("anyOf", ()),
        schema.get("items"),
        schema.get("additionalProperties"),
    ):
        if isinstance(inner, dict):
            yield from _keys(inner, definitions, path)


if __name__ == "__main__":
    for thing, names in surface().items():
        print(f"{thing}: {' '.join(names)}".strip())
