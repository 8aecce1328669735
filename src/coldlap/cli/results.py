"""`coldlap results`: reads the store."""

import argparse
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from pydantic_core import to_json
from rich.console import Console

from coldlap import api
from coldlap.cli.frame import Listing, Names, Reply, json_text, positive
from coldlap.core.errors import InputError, suggest
from coldlap.core.result import Result
from coldlap.core.words import seconds_in
from coldlap.output.blocks import Table, markdown_of, print_blocks
from coldlap.output.results import csv_text, result_blocks, result_notes, rows_of
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.series import names_of
from coldlap.system.clock import now

_SHOWN = 50


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ids", nargs="*", action=Names, metavar="ID", help="show these results, with their notes")
    add("--model", action=Names, metavar="NAME", help="only these models")
    add("--pool", action=Names, metavar="NAME", help="only these pools")
    add(
        "--since",
        type=moment,
        metavar="WHEN",
        help="only results since this date (UTC), or in a span such as 7d",
    )
    add(
        "--limit",
        type=positive,
        metavar="N",
        help=f"the newest N (default: all; {_SHOWN} in a table)",
    )
    add("--ratio", metavar="METRIC/METRIC", help="the geometric mean of one metric over another")
    add(
        "--format",
        choices=("table", "csv", "json", "markdown"),
        default="table",
        help="how to print them",
    )


def moment(text: str) -> datetime:
    try:
        return now() - timedelta(seconds=seconds_in(text))
    except (ValueError, OverflowError):
        pass
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither like 2026-01-31 nor like 7d"
        ) from None
    return given if given.tzinfo else given.replace(tzinfo=UTC)


def execute(args: argparse.Namespace) -> Reply:
    for_people = args.format == "table" and not (args.json or args.ratio)
    limit = args.limit or (_SHOWN if for_people else None)
    found = _chosen(args, limit)
    if args.ratio:
        from coldlap.judge.ratios import metric_ratio

        ratio = metric_ratio(found, args.ratio)
        text = to_json(ratio).decode() if args.format == "json" else ratio.in_words
        return Reply(ratio, lambda console: console.out(text))

    def render(console: Console) -> None:
        if args.format == "csv":
            console.file.writelines(csv_text(found))
        elif args.format == "markdown":
            console.file.write(markdown_of([Table(rows_of(list(found), dated=True))]))
        elif args.format == "json":
            console.file.writelines(json_text(Listing("results", found)))
        elif shown := list(found):
            noted = shown if args.ids else [each.but(notes=()) for each in shown]
            print_blocks(console, [*result_blocks(shown, dated=True), *result_notes(noted)])
            if len(shown) == limit and not args.limit:
                console.print(f"These are the newest {limit}. --limit shows more.")
        else:
            console.print(f"No result matches. {_way_on(args)}")

    return Reply(Listing("results", found), render)


def _chosen(args: argparse.Namespace, limit: int | None) -> Iterable[Result]:
    if args.ids:
        if args.model or args.pool or args.since or args.limit:
            raise InputError("Give either the ids of results, or filters.")
        return [get_result(Home.open().db, each) for each in args.ids]
    laps = not args.ratio and (args.json or args.format != "csv")
    return api.each_result(
        models=args.model, pools=args.pool, since=args.since, limit=limit, laps=laps, lab=args.lab
    )


def _way_on(args: argparse.Namespace) -> str:
    for what in ("model", "pool"):
        stored = names_of(Home.open().db, what)
        for name in getattr(args, what) or ():
            if stored and name not in stored:
                return f"None has the {what} {name!r}. {suggest(name, stored)}"
    return "`coldlap run mv3` makes one."
