"""`coldlap completion`: a script with which a shell completes commands and flags."""

import argparse

import shtab

from coldlap.cli.frame import Reply
from coldlap.cli.main import commands, module_of, parser_of

# A model or a side may be the path of a program.
_FILES = ("FILE", "MODEL", "SIDE", "A", "B")


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shell", choices=("bash", "zsh", "fish"), help="the shell that will read it"
    )


def execute(args: argparse.Namespace) -> Reply:
    top = argparse.ArgumentParser("coldlap")
    subparsers = top.add_subparsers()
    for name, summary in commands().items():
        own = parser_of(name, module_of(name))
        parser = subparsers.add_parser(name, help=summary, parents=[own], add_help=False)
        for action in parser._actions:
            if action.metavar == "DIR":
                vars(action)["complete"] = shtab.DIRECTORY
            elif not action.choices and str(action.metavar).partition(".")[0] in _FILES:
                vars(action)["complete"] = shtab.FILE
    script = shtab.complete(top, args.shell)
    return Reply({"script": script}, lambda console: console.out(script))
