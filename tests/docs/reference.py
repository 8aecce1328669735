"""Writes the reference of commands and files from the parsers and the schemas.

python -m tests.docs.reference
"""

import argparse
import json
from pathlib import Path

from coldlap.cli.main import COMMANDS, module_of, parser_of
from coldlap.lab.schemas import SCHEMAS, schema_of

PAGE = Path(__file__).parents[2] / "docs/commands-and-files.md"

_INTRODUCTION = """\
# Commands and files

`python -m tests.docs.reference` writes this page from the code. Every command also takes `--json`
and `--lab DIR`. The [reference](reference.md) has exit statuses, variables and limits.
"""
_SHARED = {"help", "json", "lab"}
_TYPES = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "`true` or `false`",
    "object": "mapping",
}


def page():
    parts = [_INTRODUCTION, "## Commands\n", *map(_command, COMMANDS), "## Files\n"]
    for folder in SCHEMAS:
        schema = schema_of(folder)
        if folder == "devices":
            parts += _pools(schema)
        else:
            parts.append(_keys(f"`{folder}/NAME.yaml`", _rows(schema, schema)))
    return "\n".join(parts)


def _command(name):
    actions = [a for a in parser_of(name, module_of(name))._actions if a.dest not in _SHARED]
    shown = [action for action in actions if action.help != argparse.SUPPRESS]
    rows = [(f"`{_usage(action)}`", (action.help or "").replace("%%", "%")) for action in shown]
    summary = f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}."
    return f"### `coldlap {name}`\n\n{summary}\n{_table(('Argument', 'Meaning'), rows)}"


def _usage(action):
    value = action.metavar or (action.choices and "|".join(action.choices)) or action.dest.upper()
    value = {0: "", "?": f"[{value}]", "*": f"[{value} …]", "+": f"{value} …"}.get(
        action.nargs, value
    )
    return " ".join(filter(None, [", ".join(action.option_strings), value]))


def _pools(schema):
    """The keys that all kinds have alike stand once."""
    kinds = {kind: list(_rows(each, schema)) for kind, each in schema["definitions"].items()}
    common = [
        row for row in next(iter(kinds.values())) if all(row in own for own in kinds.values())
    ]
    yield _keys("`devices/NAME.yaml`", common)
    for kind, rows in kinds.items():
        yield _keys(
            f"`devices/NAME.yaml` with `kind: {kind}`", [r for r in rows if r not in common]
        )


def _keys(heading, rows):
    return f"### {heading}\n{_table(('Key', 'Value', 'Default', 'Meaning'), list(rows))}"


def _rows(schema, root, prefix=""):
    for key, value in schema.get("properties", {}).items():
        if value.get("deprecated"):
            continue
        forms = list(_forms(value, root))
        items = [item for form in forms for item in _forms(form.get("items", {}), root)]
        inner = next((each for each in (*forms, *items) if "properties" in each), root)
        default = value.get("default")
        is_empty = default in (None, "", [], {}) or isinstance(default, dict)
        shown = (
            "" if is_empty else f"`{default if isinstance(default, str) else json.dumps(default)}`"
        )
        kinds = dict.fromkeys(filter(None, (_in_words(form) for form in forms)))
        about = value.get("description") or ("" if inner is root else inner.get("description", ""))
        required = key in schema.get("required", ())
        yield f"`{prefix}{key}`", " or ".join(kinds), "required" if required else shown, about
        if inner is not root:
            defaults = default if isinstance(default, dict) else {}
            keys = {
                name: each | ({"default": defaults[name]} if name in defaults else {})
                for name, each in inner["properties"].items()
            }
            step = "[]." if inner in items else "."
            yield from _rows(inner | {"properties": keys}, root, f"{prefix}{key}{step}")


def _forms(value, root):
    if "$ref" in value:
        for step in value["$ref"].split("/")[1:]:
            root = root[step]
        yield root
    elif "anyOf" in value:
        yield from (form for each in value["anyOf"] for form in _forms(each, root))
    else:
        yield value


def _in_words(form):
    if choices := form.get("enum") or ("const" in form and [form["const"]]):
        return ", ".join(f"`{choice}`" for choice in choices)
    kind = form["type"][0] if isinstance(form.get("type"), list) else form.get("type")
    if kind == "string":
        return f"`{form['title']}`" if "title" in form else form.get("format", "text")
    return "list" if kind == "array" else _TYPES.get(kind)


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells) if rows else ""


if __name__ == "__main__":
    PAGE.write_text(page())
