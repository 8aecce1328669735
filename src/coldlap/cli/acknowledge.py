"""`coldlap acknowledge`: marks changes as seen."""

import argparse

from rich.console import Console

from coldlap.cli.frame import Names, Reply
from coldlap.core.errors import InputError
from coldlap.store.changes import acknowledge, get_change, undo_acknowledgement
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ids", nargs="+", action=Names, metavar="CHANGE", help="an id from `coldlap changes`"
    )
    parser.add_argument(
        "--by", metavar="NAME", help="who acknowledges it (default: your user name)"
    )
    parser.add_argument("--note", metavar="TEXT", help="why it is accepted, or what is being done")
    parser.add_argument("--undo", action="store_true", help="take the acknowledgement back")


def execute(args: argparse.Namespace) -> Reply:
    if args.undo and (args.by or args.note):
        raise InputError("--undo removes the name and the note. Leave out --by and --note.")
    home = Home.open()
    # All are looked up first, so that a misspelt id changes nothing.
    changes = [
        undo_acknowledgement(home, each.id)
        if args.undo
        else acknowledge(home, each, args.by, args.note)
        for each in [get_change(home, change_id) for change_id in args.ids]
    ]

    def render(console: Console) -> None:
        for change in changes:
            who = f"by {change.acknowledged_by}" if change.acknowledged_by else "without a name"
            state = f"acknowledged {who}" if change.acknowledged_at else "not acknowledged"
            console.print(f"{change.title}: {change.size}, {state}.", soft_wrap=True)

    return Reply({"changes": changes}, render)
