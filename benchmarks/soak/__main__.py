"""Runs the real server, workers, PostgreSQL and S3 under seeded random faults, then checks."""

import argparse
import json
import math
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx

from benchmarks.soak import faults
from benchmarks.soak.checks import RECOVERY, breaches, recovered
from benchmarks.soak.evidence import gather
from benchmarks.soak.lab import SoakLab
from benchmarks.soak.load import Load
from benchmarks.soak.machines import isolate
from coldlap.core.errors import StoreError
from coldlap.store import leases
from coldlap.store.results import iter_results
from tests.support.cli import coldlap, eventually
from tests.support.loopback import keep_to_loopback

SETTLE_S = 600
"""coldlap waits up to 300 s before it takes something for dead, and 120 s before a retry."""


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=math.inf, help="strike no longer")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", type=Path, metavar="DIR", help="keep the machines' logs here")
    args = parser.parse_args()
    if not (isolated := isolate()):
        say("Without root no disk is filled, and the machines share a host name.")
    keep_to_loopback()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kinds = [kind for kind in faults.WEIGHTS if isolated or kind is not faults.fill_disk]
    order = faults.in_order(kinds, args.faults, random.Random(args.seed))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="coldlap-soak-")))
        folder.chmod(0o755)  # PostgreSQL runs as another user.
        lab = SoakLab(stack, folder, isolated)
        if args.logs:
            stack.callback(_keep_logs, lab, args.logs)
        report = soak(lab, order, args.seed, args.minutes)
    print(json.dumps(report, indent=2))
    return any(report["breaches"].values())


def soak(lab, order, seed, minutes):
    _start(lab)
    load, chance = Load(lab, random.Random(seed)), random.Random(seed)
    load.start()
    with closing(load):
        eventually(lambda: lab.farm.runs and any(r.trusted for r in iter_results(lab.home.db)), 900)
        waiting, done, began = list(order), [], time.monotonic()
        while waiting and time.monotonic() - began < minutes * 60:
            time.sleep(chance.uniform(0, 4))
            fault, hit = eventually(lambda: _strike(lab, waiting, chance), 600)
            done.append(fault.__name__)
            say(f"{time.monotonic() - began:5.0f} s  {len(done)}: {fault.__name__}: {hit}")
        eventually(lambda: _answers(lab), 600)
        load.wind_down()
        struck = time.monotonic()
        # Once all else holds, every run has ended, and no more jobs will be measured.
        while any(((found := breaches(seen := gather(lab))) | {RECOVERY: []}).values()):
            if time.monotonic() - struck > SETTLE_S:
                break
            say(f"Waiting, since {next(why for each in found.values() for why in each)}")
            time.sleep(8)
    return {
        "faults": Counter(done),
        "minutes": round((struck - began) / 60, 1),
        "settled_in_s": round(time.monotonic() - struck),
        "flow_runs": Counter(run["state_name"] for run in seen.flow_runs),
        "results": Counter("trusted" if each.trusted else each.status for each in seen.results),
        "experiments": Counter(
            f"{name} {'answered' if has_answer else 'ended without an answer'}"
            for name, has_answer in seen.experiments.values()
        ),
        "failed_runs": Counter(
            run["state"]["message"][:200] for run in seen.flow_runs if run["state_type"] == "FAILED"
        ),
        "failures": Counter(r.reasons[-1][:120] for r in seen.results if r.status == "failed"),
        "hit": len(seen.hit),
        "hit_and_measured": len(recovered(seen)),
        "leases": len(seen.leases),
        "paid_runs": Counter(run.result for run in lab.farm.runs),
        "unforced_exits": sum(machine.exits for machine in lab.machines),
        "breaches": found,
    }


def say(text):
    print(text, file=sys.stderr, flush=True)


def _start(lab):
    for machines in ([lab.first], lab.workers):
        for machine in machines:
            machine.keep_running()
        eventually(
            lambda: all("Serving" in each.log.read_text() for each in machines),  # noqa: B023
            900,
            machines[0].log.read_text,
        )
    queues = "/work_pools/coldlap/queues/filter"
    eventually(lambda: all(queue["last_polled"] for queue in lab.api.post(queues)))
    # As the manual says, once the workers serve: it starts the schedule that needs them.
    updated = coldlap("up", "--json", env=lab.first.env).json
    assert not any(each["paused"] for each in updated["deployments"])


def _strike(lab, waiting, chance):
    """Only while a job holds a device, so that no fault falls on an idle lab.

    A fault with nothing to hit keeps its place, and lets the next few go first.
    """
    with suppress(StoreError):
        for fault in waiting[:4] if leases.active(lab.home.db) else ():
            if hit := fault(lab, chance):
                waiting.remove(fault)
                return fault, hit
    return None


def _answers(lab):
    with suppress(httpx.HTTPError):
        return lab.api.deployments()
    return None


def _keep_logs(lab, folder):
    for machine in lab.machines:
        shutil.copytree(machine.disk.path / "home/logs", folder / machine.name, dirs_exist_ok=True)
        shutil.copy(machine.log, folder / machine.name)


if __name__ == "__main__":
    sys.exit(main())
