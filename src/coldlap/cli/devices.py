"""The commands on devices: `devices`, `reserve` and `release`."""

import getpass
import socket
from argparse import Namespace
from collections.abc import Iterator

from coldlap.cli.frame import Names, Reply, argument, command, console, reply_of, span_s, switch
from coldlap.core.device import DeviceState
from coldlap.core.errors import InputError
from coldlap.core.words import span
from coldlap.judge.outcomes import DONE, JOB_FAILED
from coldlap.lab.lab import Lab
from coldlap.leases import hold
from coldlap.leases.readiness import EVERY_SENSOR, gauge_of
from coldlap.output.blocks import Block, Heading, Note, Row, Sentence, Table, print_blocks
from coldlap.pools.kinds import driver_for
from coldlap.pools.overview import Overview, overview, pool_of, reserve_by_hand
from coldlap.store.home import Home
from coldlap.system.clock import pause

_REFRESH_S = 3


@command(
    argument("--pool", "NAME", "Only these pools.", action=Names),
    switch("--watch", "Refresh the list until Ctrl-C."),
)
def devices(args: Namespace) -> Reply:
    lab, home = Lab.open(args.lab), Home.open()
    drivers = [driver_for(lab.pool(name), home) for name in dict.fromkeys(args.pool or lab.pools)]
    if args.watch and args.json:
        raise InputError("--watch never ends, and --json prints one value. Leave one out.")
    while args.watch:
        seen, screen = overview(home, drivers, account=False), console()
        screen.clear()
        print_blocks(screen, [*_overview_blocks(seen), Note("")])
        pause(_REFRESH_S)
    seen = overview(home, drivers)
    status = JOB_FAILED if args.pool and seen.problems else DONE
    return reply_of(seen, _overview_blocks(seen), status)


def _overview_blocks(seen: Overview) -> Iterator[Block]:
    yield Table(list(map(_row, seen.devices)), spare_columns=("charge", "product"))
    for each in seen.devices:
        if why := "; ".join(filter(None, [each.holder, each.reason])):
            yield Note(f"{each.id}: {why}")
    for waiter in seen.waiting:
        yield Note(f"Waiting: {waiter.holder}{f' ({waiter.reason})' if waiter.reason else ''}")
    for problem in dict.fromkeys(seen.problems.values()):
        pools = [pool for pool, its in seen.problems.items() if its == problem]
        yield Note(f"{', '.join(pools)}: {problem}", "warn")
    if seen.account:
        yield Heading("In the account")
        columns = ("kind", "name", "id", "detail")
        yield Table([{key: getattr(offer, key) for key in columns} for offer in seen.account])


def _row(device: DeviceState) -> Row:
    gauge, percent = gauge_of(device.conditions, EVERY_SENSOR), device.conditions.battery_percent
    unknown = "?" if device.state == "cooling" else ""
    return {
        "pool": device.pool,
        "device": device.id,
        "product": (device.product or "") + " (simulated)" * device.simulated,
        "state": device.state.replace("_", " "),
        "°C": f"{gauge.celsius:.1f}" if gauge else "",
        "charge": "" if percent is None else f"{percent:.0f} %",
        "ready in": span(device.ready_in_s) if device.ready_in_s else unknown,
    }


@command(
    argument("device", "DEVICE", "The device to reserve. By default, any of the pool.", nargs="?"),
    argument("--pool", "NAME", "Its pool. By default, the one in which it was last seen."),
    argument("--for", "SPAN", "How long to keep it. The default is 1h.", type=span_s, default="1h"),
    argument("--wait", "SPAN", "How long to wait. By default, as the pool says.", type=span_s),
    argument("--holder", "NAME", "The name that others see. By default, yours."),
)
def reserve(args: Namespace) -> Reply:
    if not (duration_s := vars(args)["for"]):
        raise InputError("--for must be longer than 0 s.")
    lab, home = Lab.open(args.lab), Home.open()
    pool = lab.pool(args.pool or pool_of(home, args.device, lab.pools))
    holder = args.holder or f"{getpass.getuser()}@{socket.gethostname()}"
    wait_s = pool.wait_timeout_s if args.wait is None else args.wait
    lease = reserve_by_hand(driver_for(pool, home), args.device, holder, duration_s, wait_s)
    text = (
        f"{lease.device} is yours for {span(duration_s)}. "
        f"Give it back sooner with `coldlap release {lease.device}`."
    )
    return reply_of({"lease": lease}, [Sentence(text)])


@command(
    argument("device", "DEVICE", "A device's name in `coldlap devices`."),
    switch("--force", "Take the device even from a running job."),
)
def release(args: Namespace) -> Reply:
    lease = hold.release(Home.open().db, args.device, force=args.force)
    text = f"{lease.device} is free. It was held by {lease.holder}."
    return reply_of({"released": lease}, [Sentence(text)])
