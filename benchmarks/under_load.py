"""How often a run under load is believed, and what the check costs a run with no load.

    python -m benchmarks.under_load FOLDER host|ssh LOADED UNLOADED [SRC]

It measures mv3 so many times beside a load, with the unloaded runs in between. `ssh` reaches this
machine through a real sshd. SRC is the `src` of another version of coldlap, which then runs after
each unloaded run. FOLDER keeps the program and the stores. Nothing else may run meanwhile.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

from coldlap.system.child import Child
from tests.sim.board import Sshd

_WORK = {
    "CPU": "a = numpy.ones((200, 200), 'f'); work = lambda: a @ a",
    "memory": "a = numpy.ones(2**24); b = a.copy(); work = lambda: numpy.copyto(b, a)",
}
_LOAD = """
import numpy, random, time
{work}
print("ready", flush=True)
while True:
    end = time.monotonic() + random.uniform(0.1, 1)
    while time.monotonic() < end:
        work()
    time.sleep({bursty} * random.uniform(0.1, 1))
"""
LOADS = [(kind, bursty, count) for count in (1, 4, 2) for bursty in (0, 1) for kind in _WORK]
_RUNS = """
import json, sys
from coldlap import api
from coldlap.output.results import status_of
for pool in sys.stdin:
    (result,) = api.run(api.request("mv3", pools=pool.strip(), weights="seeded")).results
    ms = result.metrics["latency_ms"].median
    laps = [(lap.figures["latency_ms"], getattr(lap, "slowdown", None)) for lap in result.laps]
    print(json.dumps({"status": status_of(result), "ms": ms, "s": result.held_s, "laps": laps}))
"""


def runner(held, folder, pool, source=None):
    env = {"COLDLAP_HOME": str(folder), "COLDLAP_LAB": str(folder.parent / "lab")}
    env |= {"PYTHONPATH": source} if source else {}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    argv = [sys.executable, "-u", "-c", _RUNS]
    process = held.enter_context(subprocess.Popen(argv, env=os.environ | env, **pipes))

    def run():
        print(pool, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return run


def loaded(run, kind, bursty, count):
    argv = [sys.executable, "-c", _LOAD.format(work=_WORK[kind], bursty=bursty)]
    with ExitStack() as held:
        one_thread = {"OPENBLAS_NUM_THREADS": "1"}
        children = [held.enter_context(Child(argv, env=one_thread)) for _ in range(count)]
        while not all(child.output() for child in children):
            time.sleep(0.05)
        return run()


def summarise(rows):
    usual_ms = median(row["ms"] for row in rows["unloaded"])
    for name, own in rows.items():
        believed = [row["ms"] / usual_ms for row in own if row["status"] != "untrusted"]
        print(f"{name}: {dict(Counter(row['status'] for row in own))}", end="; ")
        print(f"believed and over 10 % slow: {sum(each > 1.1 for each in believed)}", end="; ")
        print(f"over 10 % slow: {sum(row['ms'] > 1.1 * usual_ms for row in own)}", end="; ")
        print(f"mean time {sum(row['s'] for row in own) / max(len(own), 1):.2f} s")
        if believed[1:]:
            low, *_, high = quantiles(believed, n=20, method="inclusive")
            print(f"  the middle 90 % of believed medians span {high - low:.1%}")
    laps = [(ms / usual_ms, by) for own in rows.values() for r in own for ms, by in r["laps"] if by]
    for name, own in (
        ("within 10 %", [ratio for ratio, by in laps if by <= 1.1]),
        ("slower", [ratio for ratio, by in laps if by > 1.1]),
    ):
        slow = sum(ratio > 1.1 for ratio in own)
        print(f"Fixed workload {name}: {len(own)} laps, of which {slow} had a model over 10 % slow")


def main(folder, pool, loaded_runs, unloaded_runs, source=None):
    (folder := Path(folder).absolute()).joinpath("lab/devices").mkdir(parents=True, exist_ok=True)
    rows, loads = {"unloaded": [], "loaded": [], "other version": []}, cycle(LOADS)
    with ExitStack() as held:
        sshd = held.enter_context(Sshd(held.enter_context(tempfile.TemporaryDirectory())))
        sshd.add(real=True)
        (folder / "lab/devices/ssh.yaml").write_text(json.dumps(sshd.pool()))
        (folder / "lab/devices/host.yaml").write_text("kind: host")
        run = runner(held, folder / "home", pool)
        other = source and runner(held, folder / "other", pool, source)
        for number in range(1, int(unloaded_runs) + 1):
            rows["unloaded"].append(run())
            rows["other version"] += [other()] if other else []
            while len(rows["loaded"]) < number * int(loaded_runs) // int(unloaded_runs):
                rows["loaded"].append(loaded(run, *next(loads)))
            (folder / f"{pool}.json").write_text(json.dumps(rows))
    summarise(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
