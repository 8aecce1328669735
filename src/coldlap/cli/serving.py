"""The commands on Prefect: `up`, `worker` and `trigger`.

Each imports its own part of `orchestrate`, so that `trigger` does not wait for what servers need.
"""

import json
import logging
import os
from argparse import ArgumentTypeError, Namespace
from contextlib import ExitStack

from coldlap.cli.experiment import add_fields, fields_in
from coldlap.cli.frame import HOST, Names, Reply, argument, command, reply_of, switch
from coldlap.core.addresses import without_secrets
from coldlap.core.request import Request
from coldlap.judge.outcomes import DONE, JOB_FAILED
from coldlap.lab.lab import Lab
from coldlap.output.blocks import Note, Sentence, Table
from coldlap.output.results import result_blocks
from coldlap.store.home import Home
from coldlap.store.results import iter_results

log = logging.getLogger(__name__)

_POOLS = argument(
    "--pool", "NAME", "The pools to serve from here. By default, all that are set up.", action=Names
)


@command(
    argument("--port", None, "Prefect's port. The default is 4200.", type=int, default=4200),
    argument("--dashboard-port", "PORT", "The dashboard's port. By default, the next.", type=int),
    HOST,
    _POOLS,
)
def up(args: Namespace) -> Reply:
    from coldlap.orchestrate.up import up as serve_lab

    home, lab, stack = Home.open(), Lab.open(args.lab), ExitStack()
    addresses, deployments, serve = stack.enter_context(
        serve_lab(lab, home, args.host, args.port, args.dashboard_port, args.pool)
    )
    lacks = list(dict.fromkeys(lack for each in deployments for lack in each.lacks))
    lines = [
        f"{each.name}: {each.schedule or 'on demand'}{', paused' * each.paused}"
        + "".join(f" [{lacks.index(lack) + 1}]" for lack in each.lacks)
        for each in deployments
    ]
    lines += [
        f"\nPrefect UI   {addresses.ui}",
        f"Prefect API  {addresses.api}",
        f"Dashboard    {addresses.dashboard}",
        f"Pools here   {', '.join(addresses.pools)}",
        f"Logs         {home.path / 'logs'}",
        "Serving. Ctrl-C stops it." if serve else "Updated the running `coldlap up`.",
    ]
    notes = (Note(f"[{number}] {lack}") for number, lack in enumerate(lacks, 1))
    where = {"ui": addresses.ui, **addresses.model_dump(exclude={"process"})}
    reply = reply_of(where | {"deployments": deployments}, [*notes, *map(Sentence, lines)])
    return reply._replace(serving=(stack, serve))


@command(_POOLS)
def worker(args: Namespace) -> Reply:
    from coldlap.orchestrate.up import worker as serve_pools

    stack = ExitStack()
    pools, serve = stack.enter_context(serve_pools(Lab.open(args.lab), Home.open(), args.pool))
    said = Sentence(f"Serving {', '.join(pools)}. Ctrl-C stops it.")
    return reply_of({"pools": pools}, [said])._replace(serving=(stack, serve))


def parameter(text: str) -> tuple[str, object]:
    key, found, value = text.partition("=")
    if not (key and found):
        raise ArgumentTypeError(f"write {without_secrets(text)!r} as KEY=VALUE")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value


@command(
    argument(
        "deployment",
        "DEPLOYMENT",
        "The deployment's name. An option that you leave out keeps its value.",
    ),
    argument("--model", "NAME", "The models to measure.", dest="models", action=Names),
    lambda parser: add_fields(parser, Request, [n for n in Request.options() if n != "models"]),
    argument(
        "--param",
        "KEY=VALUE",
        "Any other parameter of the flow. The value is JSON or plain text.",
        action="append",
        type=parameter,
        default=[],
    ),
    switch("--wait", "Follow the run, and exit with 1 if it does not complete."),
)
def trigger(args: Namespace) -> Reply:
    from coldlap.orchestrate.rest import COMMAND_TIMEOUT_S
    from coldlap.orchestrate.trigger import follow, start

    home, lab = Home.open(), Lab.open(args.lab)
    given = fields_in(args, Request) | dict(args.param)
    by = f"`coldlap trigger`, by {os.environ.get('USER', 'an unknown user')}"
    started = start(home, lab, args.deployment, given, by, COMMAND_TIMEOUT_S)
    answer = {"run": started.id, "url": started.url}
    if not args.wait:
        return reply_of(answer, [Sentence(f"Started {started.url}")])
    log.info("Started %s", started.url)
    ended = follow(home, started.id)
    results = list(iter_results(home.db, run=started.id))
    needs_no_reason = results or ended.succeeded or not ended.message
    last = Sentence(f"{ended.state}." if needs_no_reason else f"{ended.state}: {ended.message}")
    blocks = [*(result_blocks(results) if results else [Table(ended.table)]), last]
    whole = answer | ended.model_dump() | {"results": results}
    return reply_of(whole, blocks, DONE if ended.succeeded else JOB_FAILED)
