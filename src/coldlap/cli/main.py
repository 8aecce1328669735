"""Finds the command that was asked for. Nothing slow is imported until then."""

import argparse
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from coldlap import __version__
from coldlap.system import collect_garbage_less

# Where in this package each command is, and its summary. An experiment's command has no place.
COMMANDS = {
    "run": (None, "Export models, measure them on a pool, store and publish the results."),
    "export": ("programs:export", "Export models into the cache."),
    "results": ("results:results", "Read stored results."),
    "models": ("programs:models", "List the lab's models, their configs and what is cached."),
    "compare": (None, "Measure two programs or runtimes against each other."),
    "choose": (None, "Find the fastest of a model's configs that meets your requirements."),
    "profile": (None, "Show the time of each operator, or what grew between two sides."),
    "sustain": (None, "Work without rest from cold, and show how much of the speed is left."),
    "changes": ("changes:changes", "Find change points in the stored series, or in a file."),
    "acknowledge": ("changes:acknowledge", "Mark a reported change as seen."),
    "bisect": (None, "Find the first slow runtime."),
    "reproduce": (None, "Measure a stored result again."),
    "report": ("results:report", "Write Markdown for a pull request or job summary."),
    "import": ("import_:import_", "Add results from other tools, logs or tables to the store."),
    "devices": ("devices:devices", "Show each device's state, temperature and time until ready."),
    "reserve": ("devices:reserve", "Reserve a device for yourself, so that no job uses it."),
    "release": ("devices:release", "Give a reserved device back."),
    "up": ("serving:up", "Start the Prefect server, the deployments, a worker and the dashboard."),
    "worker": ("serving:worker", "Serve this machine's pools for a server elsewhere."),
    "trigger": ("serving:trigger", "Start a run of a deployment."),
    "dashboard": ("results:dashboard", "Serve the dashboard without Prefect or schedules."),
    "cache": ("programs:cache", "List or prune cached programs."),
    "store": ("setup:store", "Back the store up, restore it, or prune old samples."),
    "init": ("setup:init", "Create a lab: a folder of models, configs, pools and schedules."),
    "doctor": ("setup:doctor", "Check the set-up, and say how to fix what is missing."),
    "schema": ("setup:schema", "Write JSON Schemas of the lab's files, for an editor."),
    "completion": ("setup:completion", "Print a script with which a shell completes commands."),
}


def main(argv: Sequence[str] | None = None) -> int:
    collect_garbage_less()
    words = list(sys.argv[1:] if argv is None else argv)
    name = next(iter(_shared().parse_known_args(words)[1]), None)
    if not name or (name not in COMMANDS and name not in summaries()):
        return _overview(name, words)
    try:
        from coldlap.cli.frame import answer
        from coldlap.core.addresses import without_secrets

        command = module_of(name)
        parser = parser_of(name, command)
        words.remove(name)
        args, unknown = parser.parse_known_intermixed_args(words)
        if unknown:
            parser.error(f"unrecognized arguments: {without_secrets(' '.join(unknown))}")
        return answer(command.execute, args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def summaries() -> dict[str, str]:
    """The summary of each of coldlap's commands, and of each experiment that a plugin adds."""
    found = {name: summary for name, (_, summary) in COMMANDS.items()}
    # importlib.metadata would double the time of --help, so it is asked only if a plugin is there.
    files = (file for each in sys.path for file in Path(each).glob("*-info/entry_points.txt"))
    others = (file for file in files if not re.match(r"coldlap-\d", file.parent.name))
    if not any(b"coldlap.experiments" in file.read_bytes() for file in others):
        return found
    from importlib.metadata import entry_points

    for each in entry_points(group="coldlap.experiments"):
        if each.name != "benchmark":
            found.setdefault(each.name, f"An experiment from {each.module.partition('.')[0]}.")
    return found


def module_of(name: str) -> Any:
    """The object that has this command's `arguments` and `execute`."""
    if name in COMMANDS and (place := COMMANDS[name][0]):
        file, _, function = place.partition(":")
        return getattr(import_module(f"coldlap.cli.{file}"), function)
    from coldlap.cli.experiment import ExperimentCommand

    return ExperimentCommand("benchmark" if name == "run" else name)


def parser_of(name: str, command: Any) -> argparse.ArgumentParser:
    summary = COMMANDS[name][1] if name in COMMANDS else None
    parser = argparse.ArgumentParser(
        f"coldlap {name}", description=summary, parents=[_shared()], allow_abbrev=False
    )
    command.arguments(parser)
    return parser


def _shared() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    shared.add_argument("--json", action="store_true", help="Print one JSON value on stdout.")
    shared.add_argument("--lab", metavar="DIR", help="The lab. By default, the one you are in.")
    return shared


def _overview(name: str | None, words: Sequence[str]) -> int:
    listing = "\n".join(f"  {command:<13}{summary}" for command, summary in summaries().items())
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

        parser.error(str(unknown("command", name, summaries())))
    parser.parse_args(words)
    parser.print_help(sys.stderr)
    return 2
