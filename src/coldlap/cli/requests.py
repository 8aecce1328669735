"""The arguments that say what to measure."""

import argparse
from collections.abc import Sequence
from typing import Any

from coldlap.cli.frame import Names, positive
from coldlap.core.errors import InputError

_KEYS = ("configs", "pools", "runtime", "weights", "laps", "tokenizer", "repo", "branch", "commit")


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--config", dest="configs", action=Names, metavar="NAME", help="default: each model's first"
    )
    add("--runtime", metavar="NAME", help="the build of ExecuTorch (default: the pool's)")
    add("--weights", choices=("pretrained", "seeded"), help="default: what the model's file says")
    add("--set", action="append", default=[], metavar="KEY=A,B", help="sweep, as in threads=1,2")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add_export_arguments(parser)
    add = parser.add_argument
    add("--pool", dest="pools", action=Names, metavar="NAME", help="default: host")
    add("--laps", type=positive, metavar="N", help="a fixed number of laps")
    for label in ("repo", "branch", "commit"):
        add(f"--{label}", help="a label for the results and their v3 records")


def options(args: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, under the names of the benchmark flow's parameters."""
    given = {key: getattr(args, key, None) for key in _KEYS} | {"params": sweep(args.set) or None}
    return {key: value for key, value in given.items() if value is not None}


def sweep(settings: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for setting in settings:
        key, _, listed = setting.partition("=")
        values = [value.strip() for value in listed.split(",")]
        if not key.strip() or not all(values):
            raise InputError(
                f"--set {setting!r} lacks a name or a value. Write it like threads=1,2."
            )
        found.setdefault(key.strip(), []).extend(values)
    return found
