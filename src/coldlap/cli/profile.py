"""`coldlap profile`: where does the time go?"""

import argparse
import json
from pathlib import Path

from rich.console import Console

from coldlap.cli.comparing import single
from coldlap.cli.flags import add_flags, add_side_flags
from coldlap.cli.frame import Reply, positive
from coldlap.cli.requests import input_options
from coldlap.cli.showing import show_rows
from coldlap.core.words import counted
from coldlap.lab.lab import Lab
from coldlap.orchestrate.profiling import request_of, run_profile
from coldlap.publish.profiles import SHOWN, profile_markdown, tables_of, trace_of
from coldlap.steps.profile import LAPS
from coldlap.store.home import Home
from coldlap.system.files import require_writable


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="MODEL[:CONFIG][@RUNTIME], or a .pte file")
    add("b", metavar="B", nargs="?", help="a second side, to see what grew and shrank from A")
    add_side_flags(parser)
    add_flags(parser, "--set-a", "--set-b")
    add("--laps", type=positive, metavar="N", help=f"traced laps of each side (default: {LAPS})")
    add(
        "--top",
        type=positive,
        default=SHOWN,
        metavar="N",
        help=f"rows in each table (default: {SHOWN})",
    )
    add("--format", choices=("table", "markdown"), default="table", help="how to print it")
    add("--trace", type=Path, metavar="FILE", help="also write a trace that Perfetto opens")


def execute(args: argparse.Namespace) -> Reply:
    trace = args.trace and args.trace.expanduser()
    if trace:
        require_writable("--trace", trace, "a trace", rb'\s*\{\s*"traceEvents"')
    request = request_of(
        **{key: getattr(args, key) for key in ("a", "b", "pool", "weights", "tokenizer", "laps")},
        **input_options(args),
        params=single(args.set),
        params_a=single(args.set_a),
        params_b=single(args.set_b),
    )
    found = run_profile(Lab.open(args.lab), Home.open(), request)
    if trace:
        trace.write_text(json.dumps(trace_of(found)))

    def render(console: Console) -> None:
        if args.format == "markdown":
            console.file.write(profile_markdown(found, args.top))
            return
        console.print(f"Profile of {found.title}", style="bold", soft_wrap=True)
        for heading, rows, remarks in tables_of(found, args.top):
            console.print(f"\n{heading}", style="bold", soft_wrap=True)
            show_rows(console, rows)
            for remark in remarks:
                console.print(remark, soft_wrap=True)
        method = f"Medians over {counted(found.laps, 'lap')}, with 95 % intervals in brackets."
        opening = [f"Open {trace} in Perfetto, at ui.perfetto.dev."] * bool(trace)
        for line in ("", *found.notes, method, *opening):
            console.print(line, style="dim", soft_wrap=True)

    return Reply(found, render)
