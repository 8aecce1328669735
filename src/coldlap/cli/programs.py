"""The commands on models and their programs: `models`, `export` and `cache`."""

import logging
import re
import time
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ByteSize, TypeAdapter

from coldlap import api
from coldlap.cli.experiment import add_fields, fields_in
from coldlap.cli.frame import Names, Reply, argument, command, reply_of, span_s, switch
from coldlap.core.errors import CannotExportError, InputError, ProgramError
from coldlap.core.program import Program
from coldlap.core.request import Request
from coldlap.core.words import counted, megabytes, span
from coldlap.export.upkeep import copy_out, list_cache, prune, require_folder
from coldlap.judge.outcomes import DONE, JOB_FAILED
from coldlap.lab.lab import Lab
from coldlap.lab.preview import Listed, catalog
from coldlap.measure import programs
from coldlap.output.blocks import Block, Heading, Note, Row, Sentence, Table
from coldlap.store.home import Home

log = logging.getLogger(__name__)


@command()
def models(args: Namespace) -> Reply:
    lab = Lab.open(args.lab)
    listed, configs = catalog(lab, Home.open()), list(lab.configs.values())
    blocks = [block for model in listed for block in _model_blocks(model)]
    blocks.append(Heading("Configs"))
    blocks.append(Table([{"config": each.name, "about": each.description} for each in configs]))
    if lab.problems:
        blocks.append(Heading("These files are broken, and cannot be used"))
        blocks += [Note(problem, "warn") for problem in lab.problems]
    return reply_of({"models": listed, "configs": configs, "broken": lab.problems}, blocks)


def _model_blocks(model: Listed) -> Iterator[Block]:
    cached = {name: f"{name} (cached: {', '.join(kinds)})" for name, kinds in model.cached.items()}
    configs = {name: name for name in model.configs} | cached
    yield Sentence(", or ".join([model.name, *model.aliases]))
    if model.description:
        yield Note(f"  {model.description}")
    yield Note(f"  Weights: {model.weights}. Configs: {', '.join(configs.values())}.")


@command(
    argument("models", "MODEL", "Models of the lab, or .pte files.", nargs="+", action=Names),
    lambda parser: add_fields(
        parser, Request, ["configs", "runtime", "weights", "params", "data", "tokenizer"]
    ),
    argument("--out", "DIR", "Copy the files that `run` measures to this folder.", type=Path),
)
def export(args: Namespace) -> Reply:
    orders = api.exports(api.request(**fields_in(args, Request)), lab=args.lab)
    if args.out:
        require_folder(args.out, orders)
    made, failed, copies = [], [], list[Path]()
    notes: list[Note] = []
    for order in orders:
        try:
            program = programs.export(Home.open(), order)
        except (ProgramError, CannotExportError) as error:
            log.error("%s", error)
            failed.append({"model": order.model.name, "config": order.config, "reason": str(error)})
        else:
            copied = copy_out(order, program, args.out) if args.out else []
            made.append(program)
            copies += copied
            notes += _program_notes(program, copied or [program.path])
    blocks: list[Block] = [Table(list(map(_program_row, made))), *notes]
    json = {"programs": made, "failed": failed, "copies": copies}
    return reply_of(json, blocks, JOB_FAILED if failed else DONE)


def _program_row(program: Program) -> Row:
    check = program.check
    return program.model_dump(include={"model", "config"}) | {
        "weights": program.weights,
        "size": megabytes(program.bytes),
        "quality": program.describe_quality() or "-",
        "SQNR": "-" if check.sqnr_db is None else f"{check.sqnr_db:.0f} dB",
        "delegated": "-" if check.delegated_share is None else f"{check.delegated_share:.0%}",
        "float": "-" if check.float_share is None else f"{check.float_share:.0%}",
        "cached": "yes" if program.cached else "no",
    }


def _program_notes(program: Program, files: list[Path]) -> Iterator[Note]:
    yield from (Note(str(file)) for file in files)
    if program.check.text is not None:
        yield Note(f"  wrote {program.check.text!r}")
    if program.quality and program.quality.on_text:
        yield Note(f"  {program.quality.describe()}")
    yield from (Note(f"  unchecked: {reason}", "warn") for reason in program.check.unchecked)
    yield from (Note(f"  {warning}", "warn") for warning in program.warnings)


def size_bytes(text: str) -> int:
    with suppress(ValueError):
        # pydantic ignores what follows a size, and would read 1,5GB as one byte.
        if re.fullmatch(r"\d+(\.\d+)? ?[a-zA-Z]*", text):
            return TypeAdapter(ByteSize).validate_python(text)
    raise ArgumentTypeError(f"{text!r} is not a size; write it like 500MB or 20GiB")


@command(
    argument("action", None, "The default is list.", nargs="?", choices=("list", "prune")),
    argument("--older-than", "SPAN", "Prune what was unused this long, as in 30d.", type=span_s),
    argument("--max-size", "SIZE", "Prune the oldest down to this, as in 20GB.", type=size_bytes),
    switch("--dry-run", "Only say what would be pruned."),
)
def cache(args: Namespace) -> Reply:
    home, limits, prunes = Home.open(), (args.older_than, args.max_size), args.action == "prune"
    if prunes != (limits != (None, None)):
        raise InputError("Write `coldlap cache prune` with --older-than, --max-size or both.")
    removed = prune(home, *limits, dry_run=args.dry_run) if prunes else []
    left = [each for each in list_cache(home) if each not in removed]
    total = sum(each.bytes for each in left)
    rows = [
        each.program.model_dump(include={"model", "config"})
        | {"weights": each.program.weights, "key": each.program.key[:12]}
        | {"size": megabytes(each.bytes), "unused for": span(time.time() - each.used_at)}
        | {"spared": "yes" if each.spared else "no"}
        for each in (removed if prunes else left)
    ]
    blocks: list[Block] = [Table(rows)]
    if prunes:
        verb = "Would remove" if args.dry_run else "Removed"
        blocks.append(Sentence(f"{verb} {counted(len(removed), 'program')}."))
    held = f"{counted(len(left), 'program')}, {megabytes(total)}, in {home.path / 'programs'}"
    blocks.append(Sentence(held))
    if args.max_size is not None and total > args.max_size:
        why = "The rest is kept, since a running job or a series' latest trusted result uses it."
        blocks.append(Note(why))
    return reply_of({"programs": left, "removed": removed, "bytes": total}, blocks)
