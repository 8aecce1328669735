"""`coldlap import`."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from coldlap.cli.frame import DONE, WRONG_INPUT, Names, Reply
from coldlap.core.words import counted

if TYPE_CHECKING:
    from coldlap.imports.source import Skipped


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="or a folder of them")
    parser.add_argument(
        "--params",
        action=Names,
        metavar="KEY,…",
        help="the columns that describe a row; every other number is a metric",
    )
    for name in ("model", "config", "pool"):
        parser.add_argument(f"--{name}", help=f"the {name} of every result in these files")
    spelling_arguments(parser)


def spelling_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--decimal", choices=("point", "comma"), help="where 1,234 is ambiguous")
    parser.add_argument("--dates", choices=("dmy", "mdy"), help="where 01/02/2025 is ambiguous")


def execute(args: argparse.Namespace) -> Reply:
    from coldlap.imports.files import import_files
    from coldlap.imports.source import Hints
    from coldlap.store.home import Home

    hints = Hints(**{name: getattr(args, name) or None for name in Hints.model_fields})
    done = import_files(Home.open(), args.files, hints)

    def render(console: Console) -> None:
        for line in skipped_in_words(done.skipped):
            console.print(line, soft_wrap=True)
        failures = f" Failures among them: {done.failed}." if done.failed else ""
        console.print(
            f"Imported {counted(done.imported, 'result')}; "
            f"{done.duplicates} were in the store already.{failures}"
        )

    return Reply(done, render, DONE if done.imported or done.duplicates else WRONG_INPUT)


def skipped_in_words(skipped: Sequence["Skipped"]) -> Iterator[str]:
    """One line for each cause in each file."""
    causes: dict[tuple[str, str], list[int]] = {}
    for each in skipped:
        causes.setdefault((each.file, each.reason), []).extend([each.line] if each.line else [])
    for (file, reason), lines in causes.items():
        yield f"Skipped {file}{f', line {_ranges(lines)}' if lines else ''}: {reason}"


def _ranges(lines: Sequence[int]) -> str:
    given = set(lines)
    starts, ends = (sorted(n for n in given if n + step not in given) for step in (-1, 1))
    return ", ".join(f"{a}-{b}" if b > a else str(a) for a, b in zip(starts, ends, strict=True))
