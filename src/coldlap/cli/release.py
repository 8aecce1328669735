"""`coldlap release`"""

import argparse

from coldlap.cli.frame import Reply
from coldlap.leases.hold import release
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", help="a device's name in `coldlap devices`")
    parser.add_argument(
        "--force", action="store_true", help="take the device even from a running job"
    )


def execute(args: argparse.Namespace) -> Reply:
    lease = release(Home.open().db, args.device, force=args.force)
    text = f"{lease.device} is free. It was held by {lease.holder}."
    return Reply({"released": lease}, lambda out: out.print(text))
