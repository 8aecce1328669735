"""`coldlap import`."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from coldlap.cli.frame import Names, Reply, argument, command, reply_of, switch
from coldlap.core.errors import InputError
from coldlap.core.words import counted
from coldlap.judge.outcomes import DONE, WRONG_INPUT
from coldlap.output.blocks import Block, Note, Sentence, Table
from coldlap.plugins import IMPORTERS

if TYPE_CHECKING:
    from coldlap.imports.files import Imported
    from coldlap.imports.source import Column, Hints, Skipped

_NAMED, _MARKS, _ORDERS = ("model", "config", "pool"), ("point", "comma"), ("dmy", "mdy", "ymd")
_ROLES = {
    "ignore": "left out",
    "model": "the model's name",
    "passed": "status",
    "error": "status",
}


def _assignment(text: str) -> tuple[str, str]:
    name, _, what = text.rpartition("=")
    if not name.strip() or not what.strip():
        raise argparse.ArgumentTypeError(f"write {text!r} as NAME=WHAT, such as elapsed=us")
    return name.strip(), what.strip()


SPELLING = (
    argument(
        "--column",
        "NAME=WHAT",
        "Say what a column is: time, commit, model, config, pool, device, status, parameter, "
        "metric, samples or ignore. It may also be a unit such as us, a metric such as load_ms, or "
        "higher for a metric of which more is better. You can repeat this option.",
        action="append",
        dest="columns",
        type=_assignment,
    ),
    argument("--decimal", None, "The decimal mark, if 1,234 is in doubt.", choices=_MARKS),
    argument("--dates", None, "The order of a date, if 01/02/25 is in doubt.", choices=_ORDERS),
    argument("--timezone", "ZONE", "The zone of times that state none. The default is UTC."),
)


def hints_of(args: argparse.Namespace) -> "Hints":
    from coldlap.imports.source import Hints

    given = {name: getattr(args, name, None) or None for name in Hints.model_fields}
    hints = Hints.model_validate(given | {"columns": dict(args.columns or ())})
    hints.zone()
    return hints


@command(
    argument("files", "FILE", "A file of results, or a folder of them.", nargs="*", type=Path),
    switch("--dry-run", "Show how the files would be read, and store nothing."),
    argument(
        "--undo",
        "ID",
        "Remove what the last import added, or the import with this id or of this file.",
        nargs="?",
        const="",
    ),
    argument("--format", "NAME", f"Read the files as one of: {', '.join(sorted(IMPORTERS))}."),
    *(argument(f"--{name}", None, f"The {name} of every result.") for name in _NAMED),
    argument(
        "--params",
        "KEY,…",
        "The columns that describe a row. Other columns of text are then left out.",
        action=Names,
    ),
    argument(
        "--blanks",
        None,
        "Give blank names and times the value above them, or skip rows that name no model.",
        choices=("above", "skip"),
    ),
    *SPELLING,
)
def import_(args: argparse.Namespace) -> Reply:
    from coldlap.imports.files import import_files
    from coldlap.store.home import Home

    if args.undo is not None:
        return _undo(args)
    if not args.files:
        raise InputError("Name the files or folders to import.")
    done = import_files(Home.open(), args.files, hints_of(args), dry_run=args.dry_run)
    status = DONE if done.imported or done.duplicates else WRONG_INPUT
    return reply_of(done, _blocks_of(done), status)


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
    return reply_of(done, [Sentence(text)])


def _blocks_of(done: "Imported") -> Iterator[Block]:
    alike: dict[tuple[str, tuple[Column, ...]], list[str]] = {}
    for read in done.files:
        alike.setdefault((read.format, read.columns), []).append(read.file)
    for (name, columns), (file, *others) in alike.items():
        more = f" and {counted(len(others), 'other file')}" if others else ""
        yield Sentence(f"Read {file}{more} as {name}{':' if columns else '.'}")
        yield Table([{"column": each.name, "taken for": _taken_for(each)} for each in columns])
    yield from (Note(line, "warn") for line in (*skipped_in_words(done.skipped), *done.warnings))
    yield from map(Sentence, _outcome(done))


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


def _ranges(lines: Sequence[int]) -> str:
    given = set(lines)
    starts, ends = (sorted(n for n in given if n + step not in given) for step in (-1, 1))
    return ", ".join(f"{a}-{b}" if b > a else str(a) for a, b in zip(starts, ends, strict=True))
