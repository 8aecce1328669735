"""`coldlap acknowledge`: marks changes as seen."""

import argparse

from rich.console import Console

from coldlap.cli.frame import Names, Reply
from coldlap.steps.changes import acknowledge
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", action=Names, metavar="CHANGE", help="a change's id")
    parser.add_argument("--by", metavar="NAME", help="default: your user name")


def execute(args: argparse.Namespace) -> Reply:
    changes = [acknowledge(Home.open(), each, args.by) for each in args.ids]

    def render(console: Console) -> None:
        for change in changes:
            line = f"{change.title}: {change.size}, acknowledged by {change.acknowledged_by}."
            console.print(line, soft_wrap=True)

    return Reply({"changes": changes}, render)
