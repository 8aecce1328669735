"""`coldlap bisect`: finds the first slow runtime."""

import argparse

from rich.console import Console

from coldlap.cli.comparing import add_comparison_arguments, setting_of
from coldlap.cli.frame import DONE, JOB_FAILED, SLOWER, Names, Reply
from coldlap.cli.showing import show_rows
from coldlap.judge.outcomes import Gate
from coldlap.lab.lab import Lab
from coldlap.output.results import as_markdown, escaped
from coldlap.steps.bisect import BisectRequest, bisect
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="MODEL[:CONFIG][@RUNTIME], or a .pte file")
    add(
        "--runtime",
        "--runtimes",
        action=Names,
        metavar="OLDEST,…,NEWEST",
        help="search these runtimes",
    )
    add("--commits", metavar="OLD..NEW", help="search these commits of the runtime's repository")
    add(
        "--build",
        metavar="COMMAND",
        help="a command that builds a commit into $COLDLAP_OUT (default: the runtime's own)",
    )
    add("--change", metavar="ID", help="search the stored programs and runtimes around this change")
    add_comparison_arguments(parser)
    add("--format", choices=("table", "markdown"), default="table", help="how to print it")
    add("--fail-if-slower", action="store_true", help="exit with 3 if it finds a slower one")


def execute(args: argparse.Namespace) -> Reply:
    where = {key: getattr(args, key) for key in ("model", "commits", "build", "change")}
    request = BisectRequest(runtimes=args.runtime or (), **where, **setting_of(args))
    found = bisect(Lab.open(args.lab), Home.open(), request)

    def render(console: Console) -> None:
        rows = [
            {
                "candidate": step.candidate + " (simulated)" * step.simulated,
                "verdict": step.ratio.verdict if step.ratio else "skipped",
                "against the oldest": step.ratio.in_words if step.ratio else step.skipped or "",
            }
            for step in found.steps
        ]
        if args.format == "markdown":
            console.file.write(f"## coldlap: {escaped(found.in_words)}\n\n{as_markdown(rows)}")
            return
        show_rows(console, rows)
        console.print(found.in_words, style="bold", soft_wrap=True)

    if Gate(args.fail_if_slower).fails([found.verdict]):
        return Reply(found, render, SLOWER)
    return Reply(found, render, JOB_FAILED if args.fail_if_slower and found.undecided else DONE)
