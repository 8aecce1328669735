"""`coldlap report`: Markdown for a pull request or a job summary."""

import argparse

from coldlap.cli.experiment import add_fields
from coldlap.cli.frame import Reply, add_gate_flags, gate_of, span_s
from coldlap.core.request import Request
from coldlap.core.words import DAY_S
from coldlap.experiments.frame import close_abandoned
from coldlap.output.blocks import markdown_of
from coldlap.output.report import report, report_blocks
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_mutually_exclusive_group().add_argument
    scope(
        "--since",
        type=span_s,
        default=DAY_S,
        metavar="SPAN",
        help="report on this span, as in 7d (default: 1d)",
    )
    scope("--run", dest="head", metavar="ID", help="report on this run")
    scope("--commit", dest="head", metavar="HASH", help="report on everything that has this commit")
    add = parser.add_argument
    add(
        "--base",
        metavar="RUN|COMMIT",
        help="what to compare with (default: the run or week before)",
    )
    add_fields(parser, Request, ["require"])
    add_gate_flags(parser, ("slower", "unsure"))


def execute(args: argparse.Namespace) -> Reply:
    close_abandoned(home := Home.open())
    found = report(home, args.head, args.base, args.since, args.require or ())
    markdown = markdown_of(report_blocks(found))
    json = {**dict(found), "slower": found.slower, "markdown": markdown}
    return Reply(json, lambda out: out.file.write(markdown), gate_of(args).status(found.outcomes))
