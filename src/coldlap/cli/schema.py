"""`coldlap schema`: JSON Schemas of the lab's files, for editors."""

import argparse
import json

from rich.console import Console

from coldlap.cli.frame import Reply
from coldlap.core.errors import InputError
from coldlap.core.words import counted
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.lab.schemas import SCHEMA_FOLDER, SCHEMAS, editor_settings, schema_of, write_schemas


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        choices=list(SCHEMAS),
        help=f"print the schema of this folder's files (default: write all into {SCHEMA_FOLDER}/)",
    )


def execute(args: argparse.Namespace) -> Reply:
    if args.folder:
        schema = schema_of(args.folder)
        return Reply(schema, lambda console: console.out(json.dumps(schema, indent=2)))
    if (root := Lab.open(args.lab).root) == BUILT_IN:
        raise InputError(
            "This is the built-in lab. Name yours with --lab, make one with `coldlap init`, "
            "or print one schema, as in `coldlap schema models`."
        )
    written = write_schemas(root)

    def render(console: Console) -> None:
        console.print(f"Wrote {counted(len(written), 'new or changed file')} in {root}.")
        console.print("An editor's YAML language server finds the schemas with this setting:")
        console.out(json.dumps(editor_settings(), indent=2))

    return Reply({"lab": root, "written": written}, render)
