"""`coldlap store`: backs the store up, restores it, or prunes it."""

import argparse
import logging
from pathlib import Path

from coldlap.cli.frame import Reply
from coldlap.core.errors import InputError
from coldlap.core.words import counted
from coldlap.orchestrate.retention import Retention
from coldlap.store.home import Home
from coldlap.store.upkeep import back_up, restore

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=("backup", "restore", "prune"),
        help="prune applies COLDLAP_KEEP_SAMPLES and COLDLAP_KEEP_PROGRAMS",
    )
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="the backup to write or read"
    )


def execute(args: argparse.Namespace) -> Reply:
    home = Home.open()
    if (args.action == "prune") == bool(args.file):
        raise InputError(
            "Write `coldlap store backup FILE`, `store restore FILE` or `store prune`."
        )
    if args.action == "prune":
        return _prune(home)
    backing_up = args.action == "backup"
    rows = (back_up if backing_up else restore)(home.db, args.file)
    source, target = (home.db.name, args.file) if backing_up else (args.file, home.db.name)
    text = f"Copied {counted(rows['results'], 'result')} from {source} to {target}."
    if backing_up and not rows["results"]:
        log.warning("This store is empty. Check COLDLAP_HOME and COLDLAP_DATABASE_URL.")
    return Reply({"rows": rows}, lambda console: console.out(text))


def _prune(home: Home) -> Reply:
    retention = Retention.from_environment()
    if retention == (None, None):
        raise InputError("Set COLDLAP_KEEP_SAMPLES or COLDLAP_KEEP_PROGRAMS to a span such as 90d.")
    pruned = retention.apply(home)
    text = (
        f"Pruned the raw samples of {counted(pruned['results'], 'result')}, "
        f"and {counted(pruned['programs'], 'program')}."
    )
    return Reply({"pruned": pruned}, lambda console: console.out(text))
