"""`coldlap trigger`: an on-demand run of a deployment."""

import argparse
import json
import logging
import os

from rich.console import Console

from coldlap.cli.experiment import add_fields, fields_in
from coldlap.cli.frame import Names, Reply
from coldlap.core.addresses import without_secrets
from coldlap.core.request import Request
from coldlap.judge.outcomes import DONE, JOB_FAILED
from coldlap.lab.lab import Lab
from coldlap.orchestrate.rest import COMMAND_TIMEOUT_S
from coldlap.orchestrate.trigger import follow, start
from coldlap.output.blocks import Table, print_blocks
from coldlap.output.results import result_blocks
from coldlap.store.home import Home
from coldlap.store.results import iter_results

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "deployment",
        metavar="DEPLOYMENT",
        help="its name; the options that you leave out keep the deployment's own values",
    )
    add("--model", dest="models", action=Names, metavar="NAME", help="the models to measure")
    add_fields(parser, Request, [name for name in Request.options() if name != "models"])
    add(
        "--param",
        action="append",
        type=parameter,
        default=[],
        metavar="KEY=VALUE",
        help="any other parameter of the flow; the value is JSON or plain text",
    )
    add("--wait", action="store_true", help="follow the run, and exit 1 if it does not complete")


def parameter(text: str) -> tuple[str, object]:
    key, found, value = text.partition("=")
    if not (key and found):
        raise argparse.ArgumentTypeError(f"write {without_secrets(text)!r} as KEY=VALUE")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value


def execute(args: argparse.Namespace) -> Reply:
    home, lab = Home.open(), Lab.open(args.lab)
    given = fields_in(args, Request) | dict(args.param)
    by = f"`coldlap trigger`, by {os.environ.get('USER', 'an unknown user')}"
    started = start(home, lab, args.deployment, given, by, COMMAND_TIMEOUT_S)
    answer = {"run": started.id, "url": started.url}
    if not args.wait:
        return Reply(answer, lambda console: console.out(f"Started {started.url}"))
    log.info("Started %s", started.url)
    ended = follow(home, started.id)
    results = list(iter_results(home.db, run=started.id))

    def render(console: Console) -> None:
        print_blocks(console, result_blocks(results) if results else [Table(ended.table)])
        told = results or ended.succeeded or not ended.message
        console.out(f"{ended.state}." if told else f"{ended.state}: {ended.message}")

    answer_in_full = answer | ended.model_dump() | {"results": results}
    return Reply(answer_in_full, render, DONE if ended.succeeded else JOB_FAILED)
