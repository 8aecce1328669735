"""`coldlap reproduce`: measures a stored result again."""

import argparse

from rich.console import Console

from coldlap.cli.frame import Reply
from coldlap.cli.showing import show_reasons, show_rows
from coldlap.core.comparison import percent
from coldlap.core.words import with_interval
from coldlap.lab.lab import Lab
from coldlap.steps.reproduce import reproduce
from coldlap.store.home import Home

_OVERLAP = {True: "overlap", False: "do not overlap", None: "unknown"}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", metavar="RESULT", help="an id from `coldlap results`")
    parser.add_argument(
        "--pool",
        metavar="NAME",
        help="another pool of the same platform (default: the original one)",
    )


def execute(args: argparse.Namespace) -> Reply:
    found = reproduce(Lab.open(args.lab), Home.open(), args.result, args.pool)

    def render(console: Console) -> None:
        console.print(found.result.title + " (simulated)" * found.result.simulated, style="bold")
        rows = [
            {
                "metric": each.metric,
                "then": with_interval(each.then),
                "now": with_interval(each.now),
                "change": percent(each.ratio),
                "intervals": _OVERLAP[each.agrees],
            }
            for each in found.metrics
        ]
        show_rows(console, rows)
        show_reasons(console, [found.result.but(notes=())])
        console.print(
            "The surroundings differ:" if found.differences else "Nothing that is recorded differs."
        )
        for difference in found.differences:
            console.print(f"  {difference.in_words}", soft_wrap=True)

    return Reply(found, render)
