"""`coldlap reserve`"""

import argparse
import getpass
import socket

from coldlap.cli.frame import Reply, span_s
from coldlap.core.errors import InputError
from coldlap.core.words import span
from coldlap.lab.lab import Lab
from coldlap.pools.kinds import driver_for
from coldlap.pools.overview import pool_of, reserve_by_hand
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "device", nargs="?", help="the device to reserve (default: any of the pool)"
    )
    parser.add_argument("--pool", help="its pool (default: the one in which it was last seen)")
    parser.add_argument(
        "--for",
        dest="duration_s",
        metavar="SPAN",
        type=span_s,
        default="1h",
        help="how long to keep it (default: 1h)",
    )
    parser.add_argument(
        "--wait",
        metavar="SPAN",
        type=span_s,
        help="how long to wait for it (default: the pool's wait_timeout_s)",
    )
    parser.add_argument("--holder", help="the name that others see (default: yours)")


def execute(args: argparse.Namespace) -> Reply:
    if not args.duration_s:
        raise InputError("--for must be longer than 0 s.")
    lab = Lab.open(args.lab)
    pool = lab.pool(args.pool or pool_of(Home.open(), args.device, lab.pools))
    lease = reserve_by_hand(
        driver_for(pool, Home.open()),
        args.device,
        args.holder or f"{getpass.getuser()}@{socket.gethostname()}",
        args.duration_s,
        pool.wait_timeout_s if args.wait is None else args.wait,
    )
    text = (
        f"{lease.device} is yours for {span(args.duration_s)}. "
        f"Give it back sooner with `coldlap release {lease.device}`."
    )
    return Reply({"lease": lease}, lambda out: out.print(text))
