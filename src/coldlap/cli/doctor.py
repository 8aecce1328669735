"""`coldlap doctor`: checks the set-up, or reads a phone's saved `dumpsys` output."""

import argparse
from pathlib import Path

from rich.console import Console
from rich.text import Text

from coldlap import api
from coldlap.cli.frame import Names, Reply, table
from coldlap.core.errors import InputError
from coldlap.judge.outcomes import DONE, JOB_FAILED
from coldlap.pools.shell.readings import is_dumpsys, read_dumpsys
from coldlap.system.text import read_text

_STYLES = {"ok": "green", "warning": "yellow", "problem": "red"}
_READINGS = ("skin_c", "battery_c", "battery_percent", "thermal_status", "charging", "screen_on")
_MAX_DUMPSYS_BYTES = 2**26


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pool", action=Names, metavar="NAME", help="check these pools in depth")
    parser.add_argument(
        "--spend", action="store_true", help="allow a short paid run on those pools"
    )
    parser.add_argument(
        "--dumpsys",
        type=Path,
        metavar="FILE",
        help="show what coldlap reads from saved `adb shell dumpsys` output",
    )


def execute(args: argparse.Namespace) -> Reply:
    if args.dumpsys:
        return _dumpsys(args.dumpsys)
    findings = api.doctor(pools=args.pool, spend=args.spend, lab=args.lab)

    def render(console: Console) -> None:
        grid = table("status", "subject", "detail")
        for each in findings:
            grid.add_row(Text(each.status, _STYLES[each.status]), each.subject, each.detail)
        console.print(grid)

    sound = all(each.status != "problem" for each in findings)
    return Reply({"findings": findings}, render, DONE if sound else JOB_FAILED)


def _dumpsys(path: Path) -> Reply:
    text = read_text(path, _MAX_DUMPSYS_BYTES)
    if not is_dumpsys(text):
        raise InputError(
            f"{path} has no output of `dumpsys thermalservice` or `dumpsys battery`. "
            "Save some with `adb shell dumpsys battery > FILE`."
        )
    conditions = read_dumpsys(text)
    readings = {name: getattr(conditions, name) for name in _READINGS}
    lines = [
        f"{name:<17}{'unknown' if value is None else value}" for name, value in readings.items()
    ]
    return Reply(readings, lambda console: console.print("\n".join(lines)))
