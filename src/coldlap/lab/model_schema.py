"""The JSON Schema of one kind of settings, as people write them in YAML."""

import ast
import inspect
from itertools import pairwise
from textwrap import dedent
from typing import Any

from pydantic import AliasChoices, BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from coldlap.core.code import Function

Schema = dict[str, Any]

_REFERENCES = "#/definitions/{model}"


def file_schema(kind: type[BaseModel]) -> Schema:
    schema = kind.model_json_schema(ref_template=_REFERENCES, schema_generator=_AsWritten)
    schema["definitions"] = schema.pop("$defs", {})
    # A file's own name stands in.
    schema["required"] = [key for key in schema.get("required", ()) if key != "name"]
    del schema["title"]
    return schema


class _AsWritten(GenerateJsonSchema):
    """Adds each key's docstring, and the short forms that a model's validators take."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        kind, made = schema["cls"], super().model_schema(schema)
        if kind is Function:
            return {"type": "string", "pattern": r"\.py:\w+$", "title": "FILE.py:function"}
        keys, described = made["properties"], _docstrings(kind)
        for name, field in kind.model_fields.items():
            key = keys.get(field.alias or name, {})
            key |= {"description": described[name]} if name in described else {}
            aliases = field.validation_alias
            for old in aliases.choices[1:] if isinstance(aliases, AliasChoices) else ():
                keys[old] = key | {"deprecated": True}
        # A validator that runs first may take other forms than the type says.
        for validator in kind.__pydantic_decorators__.field_validators.values():
            for name in validator.info.fields if validator.info.mode == "before" else ():
                keys[name] = _or_scalar(keys[name])
        if "mode" in keys and kind.__pydantic_decorators__.model_validators:
            made["type"] = ["object", "string"]  # As in `clocks: locked`.
        return made

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        """A version or a serial needs no quotes."""
        made = super().str_schema(schema)
        return made if "format" in made else made | {"type": ["string", "number"]}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _or_scalar(key: Schema) -> Schema:
    about = {name: key.pop(name) for name in ("description", "default") if name in key}
    if key.get("type") == "object":
        return about | {"type": "object"}
    other = {"type": "string" if key.get("type") == "array" else "boolean"}
    is_off = any(each.get("const") == "off" for each in key.get("anyOf", ()))
    return about | ({"anyOf": [key, other]} if is_off or key.get("type") == "array" else key)


def _docstrings(kind: type[BaseModel]) -> dict[str, str]:
    """pydantic can read them too, but would then do so at each start of coldlap."""
    found = {}
    for each in reversed(kind.__mro__[: kind.__mro__.index(BaseModel)]):
        try:
            (body,) = ast.parse(dedent(inspect.getsource(each))).body
        except (OSError, TypeError):
            continue
        for key, after in pairwise(getattr(body, "body", ())):
            match key, after:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found
