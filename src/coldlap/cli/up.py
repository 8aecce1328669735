"""`coldlap up`: serves the lab."""

import argparse
from contextlib import ExitStack

from rich.console import Console

from coldlap.cli.frame import Names, Reply
from coldlap.lab.lab import Lab
from coldlap.orchestrate.up import up
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=int, default=4200, help="the Prefect server's port (default: 4200)")
    add(
        "--dashboard-port",
        type=int,
        metavar="PORT",
        help="the dashboard's port (default: the next after --port)",
    )
    add(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; beyond loopback, set PREFECT_SERVER_API_AUTH_STRING",
    )
    add(
        "--pool",
        action=Names,
        metavar="NAME",
        help="the pools to serve from this machine (default: all that are set up)",
    )


def execute(args: argparse.Namespace) -> Reply:
    home, lab, stack = Home.open(), Lab.open(args.lab), ExitStack()
    addresses, deployments, serve = stack.enter_context(
        up(lab, home, args.host, args.port, args.dashboard_port, args.pool)
    )

    def render(console: Console) -> None:
        lacks = list(dict.fromkeys(lack for each in deployments for lack in each.lacks))
        for number, lack in enumerate(lacks, 1):
            console.out(f"[{number}] {lack}", style="dim")
        for each in deployments:
            why = "".join(f" [{lacks.index(lack) + 1}]" for lack in each.lacks)
            state = f"{each.schedule or 'on demand'}{', paused' * each.paused}{why}"
            console.out(f"{each.name}: {state}")
        console.out(f"\nPrefect UI   {addresses.ui}\nPrefect API  {addresses.api}")
        console.out(
            f"Dashboard    {addresses.dashboard}\nPools here   {', '.join(addresses.pools)}"
        )
        console.out(f"Logs         {home.path / 'logs'}")
        console.out("Serving. Ctrl-C stops it." if serve else "Updated the running `coldlap up`.")

    answer = {
        "ui": addresses.ui,
        **addresses.model_dump(exclude={"process"}),
        "deployments": deployments,
    }
    return Reply(answer, render, serving=(stack, serve))
