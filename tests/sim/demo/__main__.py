"""Starts the whole product on simulated phones, in a lab and a home of its own."""

import argparse
import os
import shlex
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from coldlap.core.errors import ColdlapError
from coldlap.orchestrate.trigger import start
from coldlap.orchestrate.up import up
from coldlap.store.home import Home
from tests.sim.demo import farm_day, history, stage, verdicts
from tests.sim.phone import Bench
from tests.sim.phone.bench import NEEDS
from tests.support.loopback import keep_to_loopback


def main():
    parser = argparse.ArgumentParser("python -m tests.sim.demo", description=__doc__)
    parser.add_argument("--port", type=int, default=4300, help="Prefect's; the dashboard's is next")
    parser.add_argument("--idle", action="store_true", help="start no run")
    args = parser.parse_args()
    if missing := [program for program in NEEDS if not shutil.which(program)]:
        parser.error(f"the simulated phones need: apt-get install {' '.join(missing)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # So that no store, bucket, webhook or phone of the user's is ever reached.
    keep_to_loopback()
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="coldlap-demo-") as folder,
        Bench(Path(folder, "phones")) as bench,
    ):
        env = bench.env | {"COLDLAP_LAB": f"{folder}/lab", "COLDLAP_HOME": f"{folder}/home"}
        os.environ.update(env)
        home, lab = Home.open(), stage.make_lab(Path(env["COLDLAP_LAB"]))
        print("Plugging in simulated phones, and inventing their history.", flush=True)
        _fill(home, lab, bench)
        print("Starting Prefect, a worker and the dashboard.", flush=True)
        with up(lab, home, port=args.port) as (addresses, _, serve):
            if not args.idle:
                stage.overheat(home, bench.phones[1])
                start(home, lab, stage.SCHEDULED, {})
            print(f"\nDashboard   {addresses.dashboard}\nPrefect UI  {addresses.ui}\n")
            print("Every figure is simulated. For coldlap's commands, in another shell:")
            print("export", *(f"{name}={shlex.quote(value)}" for name, value in env.items()))
            print("Serving. Ctrl-C stops it, and deletes all of it.", flush=True)
            serve()


def _fill(home, lab, bench):
    stage.plug_in(bench)
    stage.stock_programs(home, lab)
    results = history.invent(home, lab)
    verdicts.judge(home, lab)
    farm_day.invent(home, results)
    for phone in bench.phones:
        phone.slowdown = stage.UNITS[phone.serial]


if __name__ == "__main__":
    try:
        main()
    except ColdlapError as error:
        sys.exit(f"demo: {error}")
