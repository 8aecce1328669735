"""`coldlap dashboard`: serves the dashboard alone."""

import argparse
from contextlib import ExitStack
from functools import partial

from rich.console import Console

from coldlap.cli.frame import Reply
from coldlap.lab.lab import Lab
from coldlap.orchestrate.server import listen, url_of
from coldlap.store.home import Home
from coldlap.system.network import require_safe_address


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=4201, help="the port to listen on (default: 4201)"
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; beyond loopback, set PREFECT_SERVER_API_AUTH_STRING",
    )


def execute(args: argparse.Namespace) -> Reply:
    from coldlap.web.app import create_app, serve

    require_safe_address(args.host)
    app, stack = create_app(Home.open(), Lab.open(args.lab)), ExitStack()
    listener = stack.enter_context(listen(args.host, args.port))
    url = url_of(listener)

    def render(console: Console) -> None:
        console.out(f"Dashboard  {url}\nServing. Ctrl-C stops it.")

    return Reply({"dashboard": url}, render, serving=(stack, partial(serve, app, listener)))
