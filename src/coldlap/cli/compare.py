"""`coldlap compare`: is B slower than A?"""

import argparse

from rich.console import Console

from coldlap.cli.comparing import add_comparison_arguments, setting_of, single
from coldlap.cli.flags import add_flags
from coldlap.cli.frame import DONE, SLOWER, Reply
from coldlap.cli.showing import show_rows
from coldlap.core.job import Labels
from coldlap.core.words import span
from coldlap.judge.outcomes import Gate
from coldlap.lab.lab import Lab
from coldlap.orchestrate.comparing import question_of, run_compare
from coldlap.output.report import comparison_markdown, comparison_title, ratio_rows, what_decides
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="MODEL[:CONFIG][@RUNTIME], or a .pte file")
    add("b", metavar="B", help="the second side, written like A; the ratio is B over A")
    add_comparison_arguments(parser)
    add_flags(parser, "--set-a", "--set-b")
    for label in Labels.model_fields:
        add(f"--{label}", help=f"label the comparison with this {label}, for reports")
    add("--format", choices=("table", "markdown"), default="table", help="how to print it")
    add("--fail-if-slower", action="store_true", help="exit with 3 if the verdict is slower")
    add("--fail-if-unsure", action="store_true", help="exit with 3 if the verdict is unsure")


def execute(args: argparse.Namespace) -> Reply:
    setting = setting_of(args)
    request = question_of(
        **setting.pop("rule"),
        **setting,
        **{key: getattr(args, key) for key in ("a", "b", *Labels.model_fields)},
        params_a=single(args.set_a),
        params_b=single(args.set_b),
    )
    found = run_compare(Lab.open(args.lab), Home.open(), request)

    def render(console: Console) -> None:
        if args.format == "markdown":
            console.file.write(comparison_markdown(found))
            return
        console.print(f"{comparison_title(found)}: {found.verdict}", style="bold", soft_wrap=True)
        show_rows(console, ratio_rows(found))
        console.print(f"{what_decides(found)} It took {span(found.spent_s)}.", soft_wrap=True)
        for remark in (*found.remarks, *found.about_programs):
            console.print(remark, soft_wrap=True)

    fails = Gate(args.fail_if_slower, args.fail_if_unsure).fails([found.verdict])
    return Reply(found, render, SLOWER if fails else DONE)
