"""`coldlap changes`: change points in the store, or in a file."""

import argparse
from pathlib import Path

from rich.console import Console

from coldlap.cli.frame import Names, Reply
from coldlap.cli.import_ import hints_of, skipped_in_words, spelling_arguments
from coldlap.core.comparison import percent
from coldlap.core.errors import InputError
from coldlap.core.words import counted
from coldlap.judge.outcomes import Gate
from coldlap.output.report import outcome_of


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", action=Names, metavar="NAME", help="only these models")
    add("--pool", action=Names, metavar="NAME", help="only these pools")
    add("--confirm", action="store_true", help="measure suspected changes again, old against new")
    add("--all", action="store_true", help="also list changes that vanished when measured again")
    add(
        "--fail-if-slower",
        action="store_true",
        help="exit with 3 if a confirmed regression is not acknowledged",
    )
    add(
        "--series",
        type=Path,
        metavar="FILE.csv",
        help="search this file's value column instead of the store",
    )
    spelling_arguments(parser)


def execute(args: argparse.Namespace) -> Reply:
    if not args.series:
        return _in_store(args)
    if args.model or args.pool or args.confirm or args.fail_if_slower:
        raise InputError("--series reads one file. Leave out the arguments that concern the store.")
    return _in_file(args)


def _in_store(args: argparse.Namespace) -> Reply:
    from coldlap.lab.lab import Lab
    from coldlap.store.changes import find_changes
    from coldlap.store.home import Home

    lab = Lab.open(args.lab)
    models = args.model and list(map(lab.full_name, args.model))
    if args.confirm:
        from coldlap.experiments.confirm import confirm_changes

        found = confirm_changes(lab, Home.open(), models, args.pool)
    else:
        found = find_changes(Home.open(), models, args.pool)
    found = [change for change in found if args.all or change.status != "dismissed"]

    def render(console: Console) -> None:
        for change in found:
            simulated = " (simulated)" * change.simulated
            heading = f"{change.id}  {change.at:%Y-%m-%d %H:%M}  {change.title}{simulated}"
            console.print(heading, style="bold", soft_wrap=True)
            for line in (f"{change.size}: {change.standing}", *change.details):
                console.print(f"  {line}", soft_wrap=True)
        console.print(f"{counted(len(found), 'change')} in the trusted results.")

    return Reply(
        {"changes": found}, render, Gate(args.fail_if_slower).status(map(outcome_of, found))
    )


def _in_file(args: argparse.Namespace) -> Reply:
    from coldlap.imports.series_file import changes_in_file

    found = changes_in_file(args.series, hints_of(args))

    def render(console: Console) -> None:
        for line in skipped_in_words(found.skipped):
            console.print(line, soft_wrap=True)
        for change in found.changes:
            size = f": {percent(change.ratio)}" if change.ratio else ""
            console.print(f"From index {change.index} (line {change.line}){size}")
        console.print(
            f"{counted(len(found.changes), 'change')} in {counted(found.points, 'point')}."
        )

    return Reply(found, render)
