"""`coldlap run`: the main job."""

import argparse

from rich.console import Console

from coldlap import api
from coldlap.cli.frame import DONE, JOB_FAILED, SLOWER, Names, Reply
from coldlap.cli.requests import add_run_arguments, options
from coldlap.cli.requirements import add_requirement_arguments
from coldlap.cli.showing import show_deliveries, show_reasons, show_results, show_rows
from coldlap.core.base import describe
from coldlap.core.errors import InputError
from coldlap.core.job import Request
from coldlap.core.result import Run
from coldlap.judge.outcomes import Gate


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        action=Names,
        metavar="MODEL",
        help="a model of the lab, or a .pte file",
    )
    add_run_arguments(parser)
    add_requirement_arguments(parser)
    add("--tokenizer", metavar="FILE", help="run a .pte file as a language model")
    add("--dry-run", action="store_true", help="print the plan and its cost, and measure nothing")
    add("--resume", metavar="RUN", help="measure what an earlier run still lacks")


def execute(args: argparse.Namespace) -> Reply:
    gate = Gate(fail_if_unsure=args.fail_if_unsure)
    if args.resume:
        if args.models or options(args) or args.dry_run:
            raise InputError(
                "--resume repeats what its run was asked. Leave the other arguments out."
            )
        return _outcome(api.resume(args.resume, lab=args.lab), gate)
    if not args.models:
        raise InputError("Name a model, as in `coldlap run mv3`. `coldlap models` lists them.")
    request = api.request(args.models, **options(args))
    if args.dry_run:
        return _preview(request, args.lab)
    return _outcome(api.run(request, lab=args.lab), gate)


def _outcome(run: Run, gate: Gate) -> Reply:
    def render(console: Console) -> None:
        console.print()
        show_results(console, run.results)
        show_reasons(console, run.results)
        show_deliveries(console, run.published)
        if any(result.fault == "lab" for result in run.results):
            resume = f"`coldlap run --resume {run.run}` measures what is missing."
            console.print(f"The lab failed, not the program. {resume}", soft_wrap=True)

    fails = gate.fails(each.gate_outcome for result in run.results for each in result.requirements)
    return Reply(run, render, JOB_FAILED if run.failed else SLOWER if fails else DONE)


def _preview(request: Request, lab: str | None) -> Reply:
    found = api.preview(request, lab=lab)

    def render(console: Console) -> None:
        rows = [
            job.model_dump(include={"model", "config", "weights", "pool", "runtime"})
            | {"params": describe(job.params), "program": "cached" if job.cached else "not cached"}
            | ({"program": f"skipped: {job.skip}"} if job.skip else {})
            for job in found.jobs
        ]
        show_rows(console, rows)
        for note in found.notes:
            console.print(note, soft_wrap=True)

    return Reply({"run": None, "results": [], **found.model_dump()}, render)
