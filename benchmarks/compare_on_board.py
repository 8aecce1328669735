"""How often `compare` is right on this machine, reached as a board through a real sshd.

    python -m benchmarks.compare_on_board FOLDER [MINUTES]

Two processes, or $BUSY_PROCESSES, keep the cores busy. FOLDER keeps the programs, the store and
one line for each trial. A run that was cut short, or ran out of MINUTES, goes on where it stopped.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random
from statistics import median

from coldlap.core.comparison import StoppingRule
from coldlap.core.request import OnOnePool
from coldlap.experiments.base import Planner
from coldlap.experiments.compare import measure_pairs
from coldlap.lab.lab import Lab
from coldlap.measure.work import Work
from coldlap.store.answers import forget_measured
from coldlap.store.home import Home
from coldlap.system.child import Child
from tests.sim.board import Sshd

BASE = 50
TRIALS = {50: 100, 51: 20}
BUDGET_S = 60
BUSY_PROCESSES = 2


def programs_in(folder):
    files = {depth: folder / f"stack{depth}.pte" for depth in TRIALS}
    if not all(file.exists() for file in files.values()):
        script = Path(__file__).with_name("convolutions.py")
        subprocess.run([sys.executable, script, folder, *map(str, files)], check=True)
    return files


def trial(home, pool, a, b):
    work = Work(Lab.open(), home, uuid.uuid4().hex)
    found = measure_pairs(work, pool, [a, b], StoppingRule(budget_s=BUDGET_S))
    forget_measured(home.db, work.run)
    return found.headline.model_dump() | {"spent_s": found.spent_s, "load": os.getloadavg()[0]}


def summarise(rows):
    for depth in TRIALS:
        if own := [row for row in rows if row["depth"] == depth]:
            middle = {key: median(row[key] for row in own) for key in ("ratio", "pairs", "spent_s")}
            print(f"{depth / BASE - 1:.0%} more work, {len(own)} trials:", end=" ")
            print(dict(Counter(row["verdict"] for row in own)), "medians:", middle)
    loads = [row["load"] for row in rows]
    print(f"Load average {min(loads):.1f} to {max(loads):.1f}, median {median(loads):.1f}")


def main(folder, minutes=math.inf):
    (folder := Path(folder).absolute()).joinpath("lab/devices").mkdir(parents=True, exist_ok=True)
    home, files, record = Home(folder), programs_in(folder), folder / "trials.jsonl"
    order = [depth for depth, count in TRIALS.items() for _ in range(count)]
    Random(0).shuffle(order)
    record.touch()
    rows = [json.loads(line) for line in record.read_text().splitlines()]
    with ExitStack() as held:
        sshd = held.enter_context(Sshd(held.enter_context(tempfile.TemporaryDirectory())))
        sshd.add(real=True)
        (folder / "lab/devices/board.yaml").write_text(json.dumps(sshd.pool()))
        lab, options = Lab(folder / "lab"), OnOnePool(pool="board")
        sides = {
            depth: Work(lab, home, "").side(Planner(lab, home).side(str(file), options), file.name)
            for depth, file in files.items()
        }
        for _ in range(int(os.environ.get("BUSY_PROCESSES", BUSY_PROCESSES))):
            held.enter_context(Child(["sh", "-c", "while :; do :; done"]))
        deadline = time.monotonic() + 60 * float(minutes)
        for depth in order[len(rows) :]:
            if time.monotonic() > deadline:
                break
            rows.append(
                {"depth": depth} | trial(home, lab.pool("board"), sides[BASE], sides[depth])
            )
            with record.open("a") as file:
                print(json.dumps(rows[-1]), file=file)
    summarise(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
