"""`coldlap worker`: serves this machine's pools for a server elsewhere."""

import argparse
from contextlib import ExitStack

from coldlap.cli.frame import Names, Reply
from coldlap.lab.lab import Lab
from coldlap.orchestrate.up import worker
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pool",
        action=Names,
        metavar="NAME",
        help="the pools to serve (default: all that are set up)",
    )


def execute(args: argparse.Namespace) -> Reply:
    stack = ExitStack()
    pools, serve = stack.enter_context(worker(Lab.open(args.lab), Home.open(), args.pool))
    text = f"Serving {', '.join(pools)}. Ctrl-C stops it."
    return Reply({"pools": pools}, lambda console: console.out(text), serving=(stack, serve))
