"""Finds the command that was asked for. Nothing slow is imported until then."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import entry_points
from keyword import iskeyword
from typing import Any

from coldlap import __version__
from coldlap.system import collect_garbage_less

_EXPERIMENTS = ("run", "compare", "choose", "profile", "bisect", "reproduce")
# Each of the others has a module of its name here, with `arguments` and `execute`.
COMMANDS = {
    "run": "export models, measure them on a pool, store and publish the results",
    "export": "export models into the cache",
    "results": "read stored results",
    "models": "list the lab's models, their configs and what is cached",
    "compare": "measure two programs or runtimes against each other",
    "choose": "find the fastest of a model's configs that meets your requirements",
    "profile": "show the time of each operator, or what grew between two sides",
    "changes": "find change points in the stored series, or in a file",
    "acknowledge": "mark a reported change as seen",
    "bisect": "find the first slow runtime",
    "reproduce": "measure a stored result again",
    "report": "write Markdown for a pull request or job summary",
    "import": "add results from other tools, logs or tables to the store",
    "devices": "show each device's state, temperature and time until ready",
    "reserve": "reserve a device for yourself, so that no job uses it",
    "release": "give a reserved device back",
    "up": "start the Prefect server, the deployments, a worker and the dashboard",
    "worker": "serve this machine's pools for a server elsewhere",
    "trigger": "start a run of a deployment",
    "dashboard": "serve the dashboard without Prefect or schedules",
    "cache": "list or prune cached programs",
    "store": "back the store up, restore it, or prune old samples",
    "init": "create a lab: a folder of models, configs, pools and schedules",
    "doctor": "check the set-up, and say how to fix what is missing",
    "schema": "write JSON Schemas of the lab's files, so that an editor completes them",
    "completion": "print a script with which a shell completes commands and flags",
}


def main(argv: Sequence[str] | None = None) -> int:
    collect_garbage_less()
    words = list(sys.argv[1:] if argv is None else argv)
    name = next(iter(_shared().parse_known_args(words)[1]), None)
    if name not in COMMANDS and name not in commands():
        return _overview(name, words)
    try:
        command = module_of(name)
        words.remove(name)
        args, unknown = (parser := parser_of(name, command)).parse_known_intermixed_args(words)
        from coldlap.cli.answer import answer
        from coldlap.core.addresses import without_secrets

        if unknown:
            parser.error(f"unrecognized arguments: {without_secrets(' '.join(unknown))}")

        return answer(command.execute, args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def commands() -> dict[str, str]:
    """coldlap's own, and those of the experiments that plugins add."""
    added = (each for each in entry_points(group="coldlap.experiments") if each.name != "benchmark")
    return COMMANDS | {
        each.name: f"an experiment from {each.module.partition('.')[0]}"
        for each in added
        if each.name not in COMMANDS
    }


def module_of(name: str) -> Any:
    if name in _EXPERIMENTS or name not in COMMANDS:
        from coldlap.cli.experiment import ExperimentCommand

        return ExperimentCommand("benchmark" if name == "run" else name)
    return import_module(f"coldlap.cli.{name}{'_' if iskeyword(name) else ''}")


def parser_of(name: str, command: Any) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"coldlap {name}", description=COMMANDS.get(name), parents=[_shared()], allow_abbrev=False
    )
    command.arguments(parser)
    return parser


def _shared() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    shared.add_argument("--json", action="store_true", help="print one JSON value on stdout")
    shared.add_argument("--lab", metavar="DIR", help="the lab (default: the one you are in)")
    return shared


def _overview(name: str | None, words: Sequence[str]) -> int:
    listing = "\n".join(f"  {command:<13}{summary}" for command, summary in commands().items())
    parser = argparse.ArgumentParser(
        "coldlap",
        usage="coldlap COMMAND [--json] [--lab DIR] ...",
        description=f"Latency numbers you can believe, for ExecuTorch.\n\ncommands:\n{listing}",
        epilog="Start with `coldlap run mv3`. `coldlap COMMAND --help` says more.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"coldlap {__version__}")
    if name and not name.startswith("-"):
        from coldlap.core.errors import unknown

        parser.error(str(unknown("command", name, commands())))
    parser.parse_args(words)
    parser.print_help(sys.stderr)
    return 2
