"""JSON Schemas of a lab's files, made from the models that check them, for editors to complete."""

import json
from collections.abc import Callable
from pathlib import Path

from coldlap.core.config import Config
from coldlap.core.deployment import Deployment
from coldlap.core.errors import InputError
from coldlap.core.model import Model
from coldlap.core.runtime import RuntimeSpec
from coldlap.lab.model_schema import Schema, file_schema
from coldlap.plugins import POOLS

SCHEMA_FOLDER = "schemas"
_TITLE = "A file in coldlap's"
_DIALECT = {"$schema": "http://json-schema.org/draft-07/schema#"}


def schema_of(folder: str) -> Schema:
    """Of the files in one of the lab's folders."""
    return _DIALECT | {"title": f"{_TITLE} {folder}/"} | SCHEMAS[folder]()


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
    """For the YAML language server, which most editors use."""
    return {"yaml.schemas": {f"./{SCHEMA_FOLDER}/{f}.json": f"{f}/*.y*ml" for f in SCHEMAS}}


def _models() -> Schema:
    """A family's file and its members each hold a part, so no key is required of either."""
    schema = file_schema(Model)
    for each in (schema, *schema["definitions"].values()):
        each.pop("required", None)
    about = "A family: each entry is laid over the rest of this file."
    schema["properties"]["models"] = {"description": about, "type": "array", "items": {"$ref": "#"}}
    return schema


def _pools() -> Schema:
    """The keys depend on the kind, and the kinds on what is installed."""
    kinds = {}
    for kind in sorted(POOLS):
        text = json.dumps(file_schema(POOLS[kind]))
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


SCHEMAS: dict[str, Callable[[], Schema]] = {
    "models": _models,
    "configs": lambda: file_schema(Config),
    "devices": _pools,
    "runtimes": lambda: file_schema(RuntimeSpec),
    "deployments": lambda: file_schema(Deployment),
}
