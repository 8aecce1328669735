"""`coldlap results`: reads the store."""

import argparse
from datetime import UTC, datetime, timedelta

from pydantic_core import to_json
from rich.console import Console

from coldlap import api
from coldlap.cli.frame import Names, Reply, positive
from coldlap.cli.showing import show_reasons, show_results
from coldlap.core.words import seconds_in
from coldlap.publish.tables import as_csv, as_markdown, rows_of
from coldlap.system.clock import now

_SHOWN = 50


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", action=Names, metavar="NAME")
    add("--pool", action=Names, metavar="NAME")
    add("--since", type=moment, metavar="WHEN", help="a date (UTC), or a span such as 7d")
    add(
        "--limit",
        type=positive,
        metavar="N",
        help=f"the newest N (default: all; {_SHOWN} in a table)",
    )
    add("--ratio", metavar="METRIC/METRIC", help="the geometric mean of one metric over another")
    add("--format", choices=("table", "csv", "json", "markdown"), default="table")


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
    found = api.results(
        models=args.model, pools=args.pool, since=args.since, limit=limit, lab=args.lab
    )
    if args.ratio:
        from coldlap.verdicts.ratio import metric_ratio

        ratio = metric_ratio(found, args.ratio)
        text = to_json(ratio).decode() if args.format == "json" else ratio.in_words
        return Reply(ratio, lambda console: console.out(text))

    def render(console: Console) -> None:
        if args.format == "csv":
            console.file.write(as_csv(found))
        elif args.format == "markdown":
            console.file.write(as_markdown(rows_of(found, dated=True)))
        elif args.format == "json":
            console.file.write(to_json({"results": found}).decode() + "\n")
        elif found:
            show_results(console, found, dated=True)
            show_reasons(console, [result.but(notes=()) for result in found])
            if len(found) == limit and not args.limit:
                console.print(f"These are the newest {limit}. --limit shows more.")
        else:
            console.print("No result matches. `coldlap run mv3` makes one.")

    return Reply({"results": found}, render)
