"""`coldlap export`: fills the cache."""

import argparse
import logging
from pathlib import Path

from rich.console import Console

from coldlap import api
from coldlap.cli.experiment import add_fields, fields_in
from coldlap.cli.frame import Names, Reply
from coldlap.core.errors import CannotExportError, ProgramError
from coldlap.core.program import Program
from coldlap.core.request import Request
from coldlap.core.words import megabytes
from coldlap.export.upkeep import copy_out, require_folder
from coldlap.judge.outcomes import DONE, JOB_FAILED
from coldlap.measure.programs import export
from coldlap.output.blocks import Table, print_blocks
from coldlap.store.home import Home

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", action=Names, metavar="MODEL", help="a model of the lab")
    add_fields(parser, Request, ["configs", "runtime", "weights", "params"])
    add("--out", type=Path, metavar="DIR", help="copy the files that `run` measures to this folder")


def execute(args: argparse.Namespace) -> Reply:
    orders = api.exports(api.request(**fields_in(args, Request)), lab=args.lab)
    if args.out:
        require_folder(args.out, orders)
    made: list[tuple[Program, list[Path]]] = []
    failed = []
    for order in orders:
        try:
            program = export(Home.open(), order)
        except (ProgramError, CannotExportError) as error:
            log.error("%s", error)
            failed.append({"model": order.model.name, "config": order.config, "reason": str(error)})
        else:
            made.append((program, copy_out(order, program, args.out) if args.out else []))

    def render(console: Console) -> None:
        print_blocks(console, [Table([_row(program) for program, _ in made])])
        for program, copies in made:
            for path in copies or [program.path]:
                console.print(path, soft_wrap=True)
            if program.check.text is not None:
                console.print(f"  wrote {program.check.text!r}", soft_wrap=True)
            unchecked = [f"unchecked: {reason}" for reason in program.check.unchecked]
            for line in [*unchecked, *program.warnings]:
                console.print(f"  {line}", style="yellow", soft_wrap=True)

    found = {
        "programs": [program for program, _ in made],
        "failed": failed,
        "copies": [path for _, copies in made for path in copies],
    }
    return Reply(found, render, JOB_FAILED if failed else DONE)


def _row(program: Program) -> dict[str, str]:
    sqnr_db, share = program.check.sqnr_db, program.check.delegated_share
    floats = program.check.float_share
    return program.model_dump(include={"model", "config"}) | {
        "weights": program.weights,
        "size": megabytes(program.bytes),
        "quality": program.describe_quality() or "-",
        "SQNR": "-" if sqnr_db is None else f"{sqnr_db:.0f} dB",
        "delegated": "-" if share is None else f"{share:.0%}",
        "float": "-" if floats is None else f"{floats:.0%}",
        "cached": "yes" if program.cached else "no",
    }
