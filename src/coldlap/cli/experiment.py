"""The command of any experiment: its flags, its help and its output all follow from the frame."""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from coldlap.cli.frame import Reply, add_gate_flags, gate_of, positive, reply_of, text_reply
from coldlap.core.base import describe
from coldlap.core.errors import InputError
from coldlap.core.job import Preview
from coldlap.core.request import BaseRequest
from coldlap.core.result import Run
from coldlap.experiments.base import OutputFile, Planner, experiment_named
from coldlap.experiments.frame import checked_plan, preview_of, request_of_run
from coldlap.lab.entries import from_parameters
from coldlap.lab.lab import Lab
from coldlap.orchestrate.flows import run_experiment
from coldlap.output.blocks import SHOWN_ROWS, Note, Table, markdown_of
from coldlap.store import runs
from coldlap.store.home import Home
from coldlap.system.files import replacing, require_writable


class ExperimentCommand:
    def __init__(self, name: str) -> None:
        self._experiment = experiment_named(name)
        page = OutputFile(
            "Also write the answer as a page that opens offline.",
            "a web page",
            rb"(?i)\s*<(!doctype )?html",
            self._page_of,
        )
        self._files = {"html": page, **self._experiment.files}

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.description = self._experiment.__doc__
        add_fields(parser, self._experiment.request)
        add_gate_flags(parser, self._experiment.gates)
        add = parser.add_argument
        add("--dry-run", action="store_true", help="Print the plan and its cost. Measure nothing.")
        add("--resume", metavar="RUN", help="Measure what an earlier run still lacks.")
        add("--format", choices=("table", "markdown"), help="How to print the answer.")
        rows = f"How many rows of a long table to print. The default is {SHOWN_ROWS}."
        add("--top", type=positive, default=SHOWN_ROWS, metavar="N", help=rows)
        for name, file in self._files.items():
            add(f"--{name}", type=Path, metavar="FILE", help=file.help)

    def execute(self, args: argparse.Namespace) -> Reply:
        lab, home = Lab.open(args.lab), Home.open()
        request = self._request_in(args, home)
        experiment = self._experiment
        paths = {name: path.expanduser() for name in self._files if (path := getattr(args, name))}
        for name, path in paths.items():
            require_writable(f"--{name}", path, self._files[name].kind, self._files[name].start)
        if args.dry_run:
            planner = Planner(lab, home)
            return _dry_run(preview_of(planner, checked_plan(experiment, planner, request)))
        answer = run_experiment(lab, home, experiment, request, args.resume)
        for name, path in paths.items():
            with replacing(path) as scratch:
                scratch.write_text(self._files[name].text_of(answer), encoding="utf-8")
        blocks = list(experiment.blocks(answer))
        status = gate_of(args).status(experiment.outcomes(answer))
        if args.format == "markdown":
            return text_reply(answer, [markdown_of(blocks, args.top)], status)
        written = [Note(f"It is also in {path}.") for path in paths.values()]
        return reply_of(answer, [*blocks, *written], status, args.top)

    def _request_in(self, args: argparse.Namespace, home: Home) -> BaseRequest:
        kind, given = self._experiment.request, fields_in(args, self._experiment.request)
        if not args.resume:
            for name, option in kind.options().items():
                if (field := kind.model_fields[name]).is_required() and name not in given:
                    raise InputError(f"{option.value or name} is missing. {field.description}")
            request: BaseRequest = from_parameters(kind, given, _flags_of(kind))
            return request
        if given or args.dry_run:
            raise InputError(
                "--resume repeats what its run was asked. Leave the other arguments out."
            )
        if self._experiment.name == Run.experiment:
            # Messages that know only a run's id name `coldlap run --resume`, so it resumes any.
            self._experiment = experiment_named(runs.asked_in(home.db, args.resume)[0])
        return request_of_run(home, args.resume, self._experiment)

    def _page_of(self, answer: Any) -> str:
        from coldlap.web.offline import offline_page

        return offline_page(answer, self._experiment.blocks(answer))


def add_fields(
    parser: argparse.ArgumentParser, kind: type[BaseRequest], only: Collection[str] | None = None
) -> None:
    """Adds an argument for each field of a request. None is required, because of `--resume`."""
    options, flags = kind.options(), _flags_of(kind)
    # Arguments with no flag are read in the order in which they were declared.
    unflagged = [name for name in kind.model_fields if options[name].flag == ""]
    for name in dict.fromkeys([*unflagged, *options] if only is None else only):
        option, field = options[name], kind.model_fields[name]
        settings: dict[str, Any] = {"metavar": option.value}
        settings["help"] = (field.description or "").replace("%", "%%")
        if option.flag == "":
            parser.add_argument(name, nargs="*" if option.is_repeated else "?", **settings)
            continue
        settings["action"] = "append"
        if field.annotation is bool:
            settings = {"help": settings["help"], "action": "append_const", "const": "true"}
        for each in (field.annotation, *get_args(field.annotation)):
            settings |= {"choices": get_args(each)} if get_origin(each) is Literal else {}
        parser.add_argument(flags[name], dest=name, **settings)


def fields_in(args: argparse.Namespace, kind: type[BaseRequest]) -> dict[str, Any]:
    """The values of those fields of a request that the command line gives."""
    found = {}
    for name, option in kind.options().items():
        if typed := getattr(args, name, None):
            try:
                found[name] = option.read([typed] if isinstance(typed, str) else typed)
            except InputError as error:
                raise InputError(f"{_flags_of(kind)[name]}: {error}") from None
    return found


def _flags_of(kind: type[BaseRequest]) -> dict[str, str]:
    """What the command calls each field."""
    return {
        name: f"--{name.replace('_', '-')}"
        if each.flag is None
        else each.flag or each.value or name
        for name, each in kind.options().items()
    }


def _dry_run(found: Preview) -> Reply:
    rows = [
        job.model_dump(include={"model", "config", "weights", "pool", "runtime"})
        | {"params": describe(job.params), "laps": "-" if job.skip else str(job.laps)}
        | {"program": f"skipped: {job.skip}" if job.skip else "not " * (not job.cached) + "cached"}
        for job in found.jobs
    ]
    json = {"run": None, "results": [], **found.model_dump()}
    return reply_of(json, [Table(rows), *map(Note, found.notes)])
