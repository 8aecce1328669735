"""`coldlap choose`: which config should I ship?"""

import argparse
from pathlib import Path

from rich.console import Console

from coldlap import api
from coldlap.cli.comparing import seconds, share
from coldlap.cli.flags import INPUT_FLAGS, add_flags
from coldlap.cli.frame import DONE, JOB_FAILED, SLOWER, Names, Reply
from coldlap.cli.requests import options
from coldlap.cli.requirements import add_requirement_arguments
from coldlap.cli.showing import show_rows
from coldlap.judge.outcomes import Gate
from coldlap.publish.choice import candidate_rows
from coldlap.system.files import require_writable


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models", nargs="+", action=Names, metavar="MODEL", help="a model of the lab, or .pte files"
    )
    add(
        "--config",
        dest="configs",
        action=Names,
        metavar="NAME",
        help="the configs to try (default: all that the model lists)",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=A,B",
        help="try each value with each config, as in threads=1,2",
    )
    add_flags(parser, "--pool")
    add_requirement_arguments(parser)
    add(
        "--metric", help="the metric to optimize, or quality (default: latency, or the decode rate)"
    )
    add("--margin", type=share, help="the least lead that matters (default: 2%%)")
    add(
        "--budget",
        type=seconds,
        metavar="SECONDS",
        help="the most time to race before the final rounds (default: 60 on the host, else 3600)",
    )
    add_flags(parser, "--runtime", "--weights", "--tokenizer", *INPUT_FLAGS)
    add("--html", type=Path, metavar="FILE", help="write the answer as a page that opens offline")


def execute(args: argparse.Namespace) -> Reply:
    if args.html:
        require_writable("--html", args.html, "a web page", rb"(?i)\s*<(!doctype )?html")
    aim = {"metric": args.metric, "margin": args.margin, "budget_s": args.budget}
    found = api.choose(api.request(args.models, **options(args)), lab=args.lab, **aim)
    if args.html:
        from coldlap.web.choice_page import standalone

        args.html.write_text(standalone(found), encoding="utf-8")

    def render(console: Console) -> None:
        for pool in found.pools:
            console.print()
            show_rows(console, candidate_rows(found, pool))
            for each in found.candidates_on(pool.pool):
                if each.ruled_out:
                    console.print(f"{each.name}: {each.ruled_out}", style="dim", soft_wrap=True)
            console.print(f"\n{pool.answer}", style="bold", soft_wrap=True)
        if len(found.pools) > 1:
            console.print(f"\n{found.answer}", style="bold", soft_wrap=True)
        if args.html:
            console.print(f"The page is {args.html}.", soft_wrap=True)

    if not found.best and not any(each.requirements for each in found.candidates):
        return Reply(found, render, JOB_FAILED)
    outcomes = [each.gate_outcome for each in found.best.requirements] if found.best else ["broken"]
    fails = Gate(fail_if_unsure=args.fail_if_unsure).fails(outcomes)
    return Reply(found, render, SLOWER if fails else DONE)
