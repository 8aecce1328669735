"""`coldlap report`: Markdown for a pull request or a job summary."""

import argparse

from rich.console import Console

from coldlap.cli.frame import DONE, JOB_FAILED, SLOWER, Reply, span_s
from coldlap.cli.requirements import add_requirement_arguments
from coldlap.core.words import DAY_S
from coldlap.judge.outcomes import Gate
from coldlap.output.report import report, report_markdown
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
    add("--fail-if-slower", action="store_true", help="exit with 3 if anything is confirmed slower")
    add_requirement_arguments(parser)


def execute(args: argparse.Namespace) -> Reply:
    found = report(Home.open(), args.head, args.base, args.since, args.require)
    markdown = report_markdown(found)

    def render(console: Console) -> None:
        console.file.write(markdown)

    json = {**dict(found), "slower": found.slower, "markdown": markdown}
    if args.require and found.failures:
        return Reply(json, render, JOB_FAILED)
    fails = Gate(args.fail_if_slower, args.fail_if_unsure).fails(found.outcomes)
    return Reply(json, render, SLOWER if fails else DONE)
