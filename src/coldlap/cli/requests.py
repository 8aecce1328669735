"""The arguments that say what to measure."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coldlap.cli.flags import INPUT_FLAGS, add_flags
from coldlap.cli.frame import Names, positive
from coldlap.core.errors import InputError

_KEYS = (
    "configs",
    "pools",
    "runtime",
    "ref",
    "weights",
    "laps",
    "tokenizer",
    "repo",
    "branch",
    "commit",
)
_INPUT_KEYS = ("method", "inputs")


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--config",
        dest="configs",
        action=Names,
        metavar="NAME",
        help="how to export (default: each model's first config)",
    )
    add_flags(parser, "--runtime", "--weights")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=A,B",
        help="use each value of a parameter, as in threads=1,2",
    )


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add_export_arguments(parser)
    add = parser.add_argument
    add_flags(parser, *INPUT_FLAGS, "--pool")
    add(
        "--laps",
        type=positive,
        metavar="N",
        help="take exactly this many laps, each a fresh process (default: until precise enough)",
    )
    add("--ref", help="build the runtime at this branch, commit or pull/NUMBER/head")
    for label in ("repo", "branch", "commit"):
        add(f"--{label}", help=f"label the results with this {label}; it builds nothing")


def options(args: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, under the names of the benchmark flow's parameters."""
    given = {key: getattr(args, key, None) for key in _KEYS} | {"params": sweep(args.set) or None}
    given["require"] = getattr(args, "require", None) or None
    return {key: value for key, value in given.items() if value is not None} | input_options(args)


def input_options(args: argparse.Namespace) -> dict[str, Any]:
    given = {key: getattr(args, key, None) for key in _INPUT_KEYS}
    given["inputs"] = given["inputs"] and str(Path(given["inputs"]).expanduser().absolute())
    given["shapes"] = sweep(getattr(args, "shape", ()), "--shape", "0=2x64,8x64") or None
    return {key: value for key, value in given.items() if value is not None}


def sweep(
    settings: Sequence[str], flag: str = "--set", example: str = "threads=1,2"
) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for setting in settings:
        key, _, listed = setting.partition("=")
        values = [value.strip() for value in listed.split(",")]
        if not key.strip() or not all(values):
            raise InputError(
                f"{flag} {setting!r} lacks a name or a value. Write it like {example}."
            )
        found.setdefault(key.strip(), []).extend(values)
    return found
