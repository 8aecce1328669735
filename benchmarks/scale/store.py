"""The commands that read a whole store, on SQLite."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.million import fill
from benchmarks.scale.usage import usage_of
from coldlap.store.home import Home
from coldlap.store.series import count_series
from tests.support.cli import COMMAND
from tests.support.loopback import keep_to_loopback

_COMMANDS = (
    "results",
    "results --model model3 --since 7d --json",
    "results --format csv",
    "changes --pool pool1",
    "store backup {scratch}/backup.db",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the stores, to use again")
    args = parser.parse_args()
    keep_to_loopback()
    for count in args.results:
        with tempfile.TemporaryDirectory() as scratch:
            home = Home(Path(args.keep or scratch, str(count)))
            if not count_series(home.db):
                fill(home, count)
            for command in _COMMANDS:
                argv = [*COMMAND, *command.format(scratch=scratch).split()]
                usage = usage_of(argv, env=os.environ | {"COLDLAP_HOME": str(home.path)})
                print(f"{count} results, {command}: {usage}", flush=True)


if __name__ == "__main__":
    main()
