"""`coldlap cache`: lists or prunes the cached programs."""

import argparse
import re
import time

from rich.console import Console

from coldlap.cli.frame import Reply, span_s
from coldlap.core.errors import InputError
from coldlap.core.words import counted, megabytes, span
from coldlap.export.upkeep import list_cache, prune
from coldlap.output.blocks import Table, print_blocks
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "action",
        nargs="?",
        choices=("list", "prune"),
        default="list",
        help="what to do (default: list)",
    )
    add(
        "--older-than",
        type=span_s,
        metavar="SPAN",
        help="prune programs unused for this long, as in 30d",
    )
    add(
        "--max-size",
        type=size_bytes,
        metavar="SIZE",
        help="prune the oldest until the cache is this small, as in 20GB",
    )
    add("--dry-run", action="store_true", help="only say what would be pruned")


def size_bytes(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size; write it like 500MB or 20GiB")
    return float(found[1]) * float(1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")


def execute(args: argparse.Namespace) -> Reply:
    home, limits = Home.open(), (args.older_than, args.max_size)
    if (args.action == "prune") != (limits != (None, None)):
        raise InputError("Write `coldlap cache prune` with --older-than, --max-size or both.")
    removed = prune(home, *limits, dry_run=args.dry_run) if args.action == "prune" else []
    left = [each for each in list_cache(home) if each not in removed]
    total = sum(each.bytes for each in left)

    def render(console: Console) -> None:
        rows = [
            each.program.model_dump(include={"model", "config"})
            | {"weights": each.program.weights, "key": each.program.key[:12]}
            | {"size": megabytes(each.bytes), "unused for": span(time.time() - each.used_at)}
            | {"spared": "yes" if each.spared else "no"}
            for each in (removed if args.action == "prune" else left)
        ]
        print_blocks(console, [Table(rows)])
        if args.action == "prune":
            verb = "Would remove" if args.dry_run else "Removed"
            console.print(f"{verb} {counted(len(removed), 'program')}.")
        console.print(
            f"{counted(len(left), 'program')}, {megabytes(total)}, in {home.path / 'programs'}"
        )
        if args.max_size is not None and total > args.max_size:
            console.print(
                "The rest is kept, since a running job or a series' latest trusted result uses it."
            )

    return Reply({"programs": left, "removed": removed, "bytes": total}, render)
