"""`coldlap devices`"""

import argparse
from collections.abc import Callable, Iterator
from typing import NoReturn

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from coldlap.cli.answer import console
from coldlap.cli.frame import Names, Reply, table
from coldlap.core.errors import InputError
from coldlap.core.words import span
from coldlap.judge.outcomes import DONE, JOB_FAILED
from coldlap.lab.lab import Lab
from coldlap.leases.readiness import EVERY_SENSOR, gauge_of
from coldlap.pools.base import DeviceState
from coldlap.pools.kinds import driver_for
from coldlap.pools.overview import Overview, overview
from coldlap.store.home import Home
from coldlap.system.clock import pause

_REFRESH_S = 3


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pool", action=Names, help="only these pools (default: all)")
    parser.add_argument("--watch", action="store_true", help="keep it up to date, until Ctrl-C")


def execute(args: argparse.Namespace) -> Reply:
    lab, home = Lab.open(args.lab), Home.open()
    drivers = [driver_for(lab.pool(name), home) for name in dict.fromkeys(args.pool or lab.pools)]
    if args.watch and args.json:
        raise InputError("--watch never ends, and --json prints one value. Leave one out.")
    if args.watch:
        _watch(lambda: overview(home, drivers, account=False))
    seen = overview(home, drivers)
    status = JOB_FAILED if args.pool and seen.problems else DONE
    return Reply(seen, lambda out: out.print(Group(*_parts(seen))), status)


def _watch(look: Callable[[], Overview]) -> NoReturn:
    out = console()
    with Live(console=out, auto_refresh=False, transient=not out.is_terminal) as live:
        while True:
            picture = Group(*_parts(look()))
            if out.is_terminal:
                live.update(picture, refresh=True)
            else:
                out.print(picture, "")
            pause(_REFRESH_S)


def _parts(seen: Overview) -> Iterator[RenderableType]:
    if seen.devices:
        yield _devices(seen.devices)
    for waiter in seen.waiting:
        yield Text(f"Waiting: {waiter.holder}{f' ({waiter.reason})' if waiter.reason else ''}")
    for problem in dict.fromkeys(seen.problems.values()):
        pools = [pool for pool, its in seen.problems.items() if its == problem]
        yield Text(f"{', '.join(pools)}: {problem}")
    if seen.account:
        offers = table("in the account", "name", "id", "detail")
        for offer in seen.account:
            offers.add_row(*map(Text, (offer.kind, offer.name, offer.id, offer.detail)))
        yield Group("", offers)


def _devices(states: list[DeviceState]) -> Table:
    numbers = ("°C", "charge", "ready in")
    rows = table("pool", "device", "product", "state", *numbers, "why", right=numbers)
    for each in states:
        gauge, percent = gauge_of(each.conditions, EVERY_SENSOR), each.conditions.battery_percent
        cells = (
            each.pool,
            each.id,
            (each.product or "") + " (simulated)" * each.simulated,
            each.state.replace("_", " "),
            f"{gauge.celsius:.1f}" if gauge else "",
            "" if percent is None else f"{percent:.0f} %",
            span(each.ready_in_s) if each.ready_in_s else "?" * (each.state == "cooling"),
            "; ".join(filter(None, [each.holder, each.reason])),
        )
        rows.add_row(*map(Text, cells))
    return rows
