"""`coldlap export`: fills the cache."""

import argparse
import logging

from rich.console import Console

from coldlap import api
from coldlap.cli.frame import DONE, JOB_FAILED, Names, Reply
from coldlap.cli.requests import add_export_arguments, options
from coldlap.cli.showing import show_rows
from coldlap.core.errors import CannotExportError, ProgramError
from coldlap.core.program import Program
from coldlap.core.words import mebibytes
from coldlap.steps.export import export
from coldlap.store.home import Home

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", action=Names, metavar="MODEL")
    add_export_arguments(parser)


def execute(args: argparse.Namespace) -> Reply:
    programs: list[Program] = []
    failed = []
    for order in api.exports(api.request(args.models, **options(args)), lab=args.lab):
        try:
            programs.append(export(Home.open(), order))
        except (ProgramError, CannotExportError) as error:
            log.error("%s", error)
            failed.append({"model": order.model.name, "config": order.config, "reason": str(error)})

    def render(console: Console) -> None:
        show_rows(console, list(map(_row, programs)))
        for program in programs:
            console.print(program.path, soft_wrap=True)
            if program.check.text is not None:
                console.print(f"  wrote {program.check.text!r}", soft_wrap=True)
            for reason in program.check.unchecked:
                console.print(f"  unchecked: {reason}", style="yellow", soft_wrap=True)
            for warning in program.warnings:
                console.print(f"  {warning}", style="yellow", soft_wrap=True)

    return Reply({"programs": programs, "failed": failed}, render, JOB_FAILED if failed else DONE)


def _row(program: Program) -> dict[str, str]:
    sqnr_db, share = program.check.sqnr_db, program.check.delegated_share
    return program.model_dump(include={"model", "config"}) | {
        "weights": program.weights,
        "size": mebibytes(program.bytes),
        "SQNR": "-" if sqnr_db is None else f"{sqnr_db:.0f} dB",
        "quality": program.describe_quality() or "-",
        "delegated": "-" if share is None else f"{share:.0%}",
        "cached": "yes" if program.cached else "no",
    }
