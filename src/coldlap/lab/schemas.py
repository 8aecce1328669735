"""Writes a new lab, and the JSON Schemas with which an editor checks a lab's files."""

import ast
import inspect
import json
import shutil
from itertools import pairwise
from pathlib import Path
from textwrap import dedent
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from coldlap.core.config import Config, Function
from coldlap.core.deployment import Deployment
from coldlap.core.errors import InputError
from coldlap.core.model import Model
from coldlap.core.runtime import RuntimeSpec
from coldlap.lab.lab import BUILT_IN, FOLDERS
from coldlap.plugins import POOLS

Schema = dict[str, Any]
_REFERENCES = "#/definitions/{model}"
SCHEMA_FOLDER = "schemas"
_TITLE = "A file in coldlap's"
_DIALECT = {"$schema": "http://json-schema.org/draft-07/schema#"}
SCHEMAS = ("models", "configs", "devices", "runtimes", "deployments")
"""The folders whose files have a schema."""
_KINDS: dict[str, type[BaseModel]] = {
    "configs": Config,
    "runtimes": RuntimeSpec,
    "deployments": Deployment,
}


def copy_lab(root: Path) -> tuple[list[Path], list[Path]]:
    """Copies the built-in lab. Returns the files that it wrote, and those that it left alone."""
    written: list[Path] = []
    kept: list[Path] = []
    try:
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True, exist_ok=True)
            # The shipped flows stay in the package, so that upgrades reach every lab.
            shipped = [] if folder == "flows" else sorted((BUILT_IN / folder).glob("*.*"))
            for source in (each for each in shipped if each.suffix in (".yaml", ".py")):
                if (target := root / folder / source.name).exists():
                    kept.append(target)
                else:
                    written.append(shutil.copyfile(source, target))
    except OSError as error:
        raise InputError(f"Cannot write a lab in {root}: {error}. Name another folder.") from None
    return written + write_schemas(root), kept


def schema_of(folder: str) -> Schema:
    """The schema of the files in one of the lab's folders."""
    own = {"models": _models, "devices": _pools}.get(folder)
    schema = own() if own else _file_schema(_KINDS[folder])
    return _DIALECT | {"title": f"{_TITLE} {folder}/"} | schema


def write_schemas(root: Path) -> list[Path]:
    """Renews the schemas, and tells VS Code of them unless it has settings. Gives the files."""
    texts = {root / SCHEMA_FOLDER / f"{folder}.json": schema_of(folder) for folder in SCHEMAS}
    if not (settings := root / ".vscode/settings.json").exists():
        texts[settings] = editor_settings()
    written = []
    try:
        for path, content in texts.items():
            text = json.dumps(content, indent=2) + "\n"
            held = path.read_bytes() if path.exists() else None
            # A project may have a schemas/ folder of its own.
            if held is None or (held != text.encode() and _TITLE.encode() in held):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
                written.append(path)
    except OSError as error:
        raise InputError(f"Cannot write the schemas in {root}: {error}.") from None
    return written


def editor_settings() -> Schema:
    """The setting with which the YAML language server of most editors finds the schemas."""
    return {"yaml.schemas": {f"./{SCHEMA_FOLDER}/{f}.json": f"{f}/*.y*ml" for f in SCHEMAS}}


def _file_schema(kind: type[BaseModel]) -> Schema:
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
    """The docstring of each key. pydantic can read them too, but would do so at each start."""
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


def _models() -> Schema:
    """A family's file and its members each hold a part, so no key is required of either."""
    schema = _file_schema(Model)
    for each in (schema, *schema["definitions"].values()):
        each.pop("required", None)
    about = "Several models. Each takes the other keys of this file, and may replace them."
    schema["properties"]["models"] = {"description": about, "type": "array", "items": {"$ref": "#"}}
    return schema


def _pools() -> Schema:
    """The keys depend on the kind, and the kinds on what is installed."""
    kinds = {}
    for kind in sorted(POOLS):
        text = json.dumps(_file_schema(POOLS[kind]))
        kinds[kind] = json.loads(
            text.replace("#/definitions/", f"#/definitions/{kind}/definitions/")
        )
    return {
        "type": "object",
        "properties": {
            "kind": {"enum": list(kinds), "description": "How its devices are reached."}
        },
        "required": ["kind"],
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
                "then": {"$ref": f"#/definitions/{kind}"},
            }
            for kind in kinds
        ],
        "definitions": kinds,
    }
