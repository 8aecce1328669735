"""`coldlap import`."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from coldlap.cli.frame import Names, Reply, table
from coldlap.core.errors import InputError
from coldlap.core.words import counted
from coldlap.judge.outcomes import DONE, WRONG_INPUT
from coldlap.plugins import IMPORTERS

if TYPE_CHECKING:
    from coldlap.imports.files import Imported
    from coldlap.imports.source import Column, Hints, Skipped

_ROLES = {
    "ignore": "left out",
    "model": "the model's name",
    "passed": "status",
    "error": "status",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files", nargs="*", type=Path, metavar="FILE", help="a file of results, or a folder of them"
    )
    add(
        "--dry-run", action="store_true", help="show how the files would be read, and store nothing"
    )
    add(
        "--undo",
        nargs="?",
        const="",
        metavar="ID",
        help="remove what the last import added, or the import with this id or of this file",
    )
    add(
        "--format",
        metavar="NAME",
        help=f"use this format instead of detecting it: {', '.join(sorted(IMPORTERS))}",
    )
    for name in ("model", "config", "pool"):
        add(f"--{name}", help=f"the {name} of every result in these files")
    add(
        "--params",
        action=Names,
        metavar="KEY,…",
        help="the columns that describe a row; other columns of text are then left out",
    )
    add(
        "--blanks",
        choices=("above", "skip"),
        help="give blank names and times the value above them, or skip rows that name no model",
    )
    spelling_arguments(parser)


def spelling_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--column",
        action="append",
        dest="columns",
        type=_assignment,
        metavar="NAME=WHAT",
        help="say what a column is: time, commit, model, config, pool, device, status, parameter, "
        "metric, samples or ignore; a unit such as us; a metric such as load_ms; or higher, for a "
        "metric of which more is better. Can be repeated",
    )
    add("--decimal", choices=("point", "comma"), help="the decimal mark, where 1,234 is ambiguous")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order, where 01/02/25 is ambiguous")
    add("--timezone", metavar="ZONE", help="the zone of times that state none (default: UTC)")


def hints_of(args: argparse.Namespace) -> "Hints":
    from coldlap.imports.source import Hints

    given = {name: getattr(args, name, None) or None for name in Hints.model_fields}
    hints = Hints.model_validate(given | {"columns": dict(args.columns or ())})
    hints.zone()
    return hints


def execute(args: argparse.Namespace) -> Reply:
    from coldlap.imports.files import import_files
    from coldlap.store.home import Home

    if args.undo is not None:
        return _undo(args)
    if not args.files:
        raise InputError("Name the files or folders to import.")
    done = import_files(Home.open(), args.files, hints_of(args), dry_run=args.dry_run)
    status = DONE if done.imported or done.duplicates else WRONG_INPUT
    return Reply(done, lambda console: _show(console, done), status)


def skipped_in_words(skipped: Sequence["Skipped"]) -> Iterator[str]:
    """One line for each cause in each file."""
    causes: dict[tuple[str, str], list[int]] = {}
    for each in skipped:
        causes.setdefault((each.file, each.reason), []).extend([each.line] if each.line else [])
    for (file, reason), lines in causes.items():
        yield f"Skipped {file}{f', line {_ranges(lines)}' if lines else ''}: {reason}"


def _undo(args: argparse.Namespace) -> Reply:
    from coldlap.imports.results import undo_import
    from coldlap.store.home import Home

    named = [*filter(None, [args.undo]), *map(str, args.files)]
    if len(named) > 1 or args.dry_run:
        raise InputError("--undo takes back one import. Give it one id or file, and no --dry-run.")
    done = undo_import(Home.open(), *named)
    text = f"Removed {counted(done.removed, 'result')} that came from {', '.join(done.files)}."
    return Reply(done, lambda console: console.print(text, soft_wrap=True))


def _show(console: Console, done: "Imported") -> None:
    alike: dict[tuple[str, tuple[Column, ...]], list[str]] = {}
    for read in done.files:
        alike.setdefault((read.format, read.columns), []).append(read.file)
    for (name, columns), (file, *others) in alike.items():
        more = f" and {counted(len(others), 'other file')}" if others else ""
        console.print(f"Read {file}{more} as {name}{':' if columns else '.'}", soft_wrap=True)
        if columns:
            shown = table("  column", "taken for")
            for column in columns:
                shown.add_row(f"  {column.name}", _taken_for(column))
            console.print(shown)
    for line in (*skipped_in_words(done.skipped), *done.warnings, *_outcome(done)):
        console.print(line, soft_wrap=True)


def _taken_for(column: "Column") -> str:
    if column.higher_is_better is None:
        return _ROLES.get(column.role, column.role)
    what = "metric" if column.role == "metric" else "samples of"
    unit = f"in {column.unit}" if column.unit else "with no unit"
    better = "higher" if column.higher_is_better else "lower"
    return f"{what} {column.stored_as}, {unit}, {better} is better"


def _outcome(done: "Imported") -> Iterator[str]:
    failures = f" Failures among them: {done.failed}." if done.failed else ""
    also = ", or are copies of these" if done.imported and done.duplicates else ""
    yield (
        f"{'Would import' if done.dry_run else 'Imported'} {counted(done.imported, 'result')}; "
        f"{done.duplicates} were in the store already{also}.{failures}"
    )
    if done.dry_run:
        guessed = any(read.columns for read in done.files)
        yield "Nothing was stored." + " --column NAME=WHAT corrects a column." * guessed
    elif done.id:
        yield f"To take it back: coldlap import --undo {done.id}"


def _assignment(text: str) -> tuple[str, str]:
    name, _, what = text.rpartition("=")
    if not name.strip() or not what.strip():
        raise argparse.ArgumentTypeError(f"write {text!r} as NAME=WHAT, such as elapsed=us")
    return name.strip(), what.strip()


def _ranges(lines: Sequence[int]) -> str:
    given = set(lines)
    starts, ends = (sorted(n for n in given if n + step not in given) for step in (-1, 1))
    return ", ".join(f"{a}-{b}" if b > a else str(a) for a, b in zip(starts, ends, strict=True))
