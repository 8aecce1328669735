"""How often `compare` is right on real laps, beside the usual way of comparing.

    python -m benchmarks.compare_on_host FOLDER

FOLDER keeps the programs, the store and one line for each trial. A run that was cut short goes on
where it stopped.
"""

import json
import os
import subprocess
import sys
import uuid
from collections import Counter
from pathlib import Path
from random import Random
from statistics import fmean, median

from scipy.stats import ttest_ind

from coldlap.core.comparison import MARGIN, StoppingRule
from coldlap.core.lease import Claim
from coldlap.core.request import OnOnePool
from coldlap.experiments.base import Planner
from coldlap.experiments.compare import measure_pairs
from coldlap.lab.lab import Lab
from coldlap.measure.work import Work
from coldlap.pools.kinds import driver_for
from coldlap.store.answers import forget_measured
from coldlap.store.home import Home

CASES = {
    "the same program": ("stack50", "stack50", 100),
    "2 % more work": ("stack50", "stack51", 20),
    "more work in 3 iterations of 5": ("even", "uneven", 20),
}
SCRIPTS = {"stack51": ("convolutions.py", "50", "51"), "uneven": ("uneven.py",)}
BUDGET_S = 20
ITERATIONS = 50


def usual_way(home, pool, a, b):
    """All of A, then all of B, and Welch's test over the iterations."""
    sides = [side.workload.but(least_iterations=ITERATIONS) for side in (a, b)]
    with driver_for(pool, home).reserve(Claim(holder="the usual way")) as host:
        samples = [lap.samples_ms for lap in host.laps(sides)]
    ratio = fmean(samples[1]) / fmean(samples[0])
    differs = ttest_ind(*samples, equal_var=False).pvalue < 0.05 and abs(ratio - 1) > MARGIN
    return ("slower" if ratio > 1 else "faster") if differs else "same", ratio


def trial(home, pool, a, b):
    work = Work(Lab.open(), home, uuid.uuid4().hex)
    found = measure_pairs(work, pool, [a, b], StoppingRule(budget_s=BUDGET_S))
    forget_measured(home.db, work.run)
    usual, usual_ratio = usual_way(home, pool, a, b)
    return found.headline.model_dump() | {
        "spent_s": found.spent_s,
        "usual": usual,
        "usual_ratio": usual_ratio,
        "load": os.getloadavg()[0],
    }


def summarise(rows):
    for case in dict.fromkeys(row["case"] for row in rows):
        own = [row for row in rows if row["case"] == case]
        middle = {key: median(row[key] for row in own) for key in ("ratio", "pairs", "spent_s")}
        print(f"{case}, {len(own)} trials")
        print("  compare:", dict(Counter(row["verdict"] for row in own)), "medians:", middle)
        print("  usual:  ", dict(Counter(row["usual"] for row in own)), end=" ")
        print(f"farthest from 1: {max(abs(row['usual_ratio'] - 1) for row in own):.0%}")
    loads = [row["load"] for row in rows]
    print(f"Load average {min(loads):.1f} to {max(loads):.1f}, median {median(loads):.1f}")


def main(folder):
    home, lab, record = Home(folder), Lab.open(), folder / "trials.jsonl"
    for last, (script, *arguments) in SCRIPTS.items():
        if not (folder / f"{last}.pte").exists():
            path = Path(__file__).with_name(script)
            subprocess.run([sys.executable, path, folder, *arguments], check=True)
    sides = {
        file.stem: Work(lab, home, "").side(
            Planner(lab, home).side(str(file), OnOnePool()), file.name
        )
        for file in folder.glob("*.pte")
    }
    order = [case for case, (_, _, count) in CASES.items() for _ in range(count)]
    Random(0).shuffle(order)
    record.touch()
    rows = [json.loads(line) for line in record.read_text().splitlines()]
    for case in order[len(rows) :]:
        a, b, _ = CASES[case]
        rows.append({"case": case} | trial(home, lab.pool("host"), sides[a], sides[b]))
        with record.open("a") as file:
            print(json.dumps(rows[-1]), file=file)
    summarise(rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
