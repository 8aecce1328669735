"""Writes the reference of commands, files and functions from the code.

python -m tests.docs.reference
"""

import inspect
import json
from pathlib import Path

from coldlap import api
from coldlap.cli.main import COMMANDS, module_of, parser_of
from coldlap.lab.schemas import SCHEMAS, schema_of

PAGE = Path(__file__).parents[2] / "docs/commands-and-files.md"

_INTRODUCTION = """\
# Commands, files and API

`python -m tests.docs.reference` writes this page from the code. Every command also takes `--json`
and `--lab DIR`. [Conventions and limits](reference.md) has exit statuses, JSON and variables.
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
        rows = _pools(schema) if folder == "devices" else _rows(schema, schema)
        header = ("Key", *["Kinds"] * (folder == "devices"), "Value", "Default", "Meaning")
        parts.append(f"### `{folder}/NAME.yaml`\n{_table(header, list(rows))}")
    return "\n".join([*parts, f"## `coldlap.api`\n{_table(('Function', 'Meaning'), _functions())}"])


def _functions():
    rows = []
    for name, function in vars(api).items():
        if inspect.isfunction(function) and function.__module__ == api.__name__ and name[0] != "_":
            parameters = inspect.signature(function).parameters.values()
            names = ", ".join(
                "…"
                if each.kind is each.VAR_KEYWORD
                else each.name + "=" * (each.default is not each.empty)
                for each in parameters
            )
            rows.append((f"`{name}({names})`", function.__doc__ or ""))
    return rows


def _command(name):
    parser = parser_of(name, module_of(name))
    actions = [action for action in parser._actions if action.dest not in _SHARED]
    rows = [(f"`{_usage(action)}`", (action.help or "").replace("%%", "%")) for action in actions]
    summary = inspect.cleandoc(parser.description)
    return f"### `coldlap {name}`\n\n{summary}\n{_table(('Argument', 'Meaning'), rows)}"


def _usage(action):
    value = action.metavar or (action.choices and "|".join(action.choices)) or action.dest.upper()
    value = {0: "", "?": f"[{value}]", "*": f"[{value} …]", "+": f"{value} …"}.get(
        action.nargs, value
    )
    return " ".join(filter(None, [", ".join(action.option_strings), value]))


def _pools(schema):
    """A key stands once for all the kinds that have it alike, and after the key that holds it."""
    kinds, having = schema["definitions"], {}
    for kind, each in kinds.items():
        for row in _rows(each, schema):
            having.setdefault(row, []).append(kind)
    keys = [row[0].strip("`") for row in having]

    def place(row):
        key = row[0].strip("`")
        return keys.index(key.partition(".")[0]), keys.index(key)

    for row in sorted(having, key=place):
        yield row[0], "all" if having[row] == list(kinds) else ", ".join(having[row]), *row[1:]


def _rows(schema, root, prefix=""):
    for key, value in schema.get("properties", {}).items():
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
