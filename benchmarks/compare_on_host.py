"""How often `compare` is right on real laps, beside the usual way of comparing.

    python -m benchmarks.compare_on_host FOLDER

FOLDER keeps the programs, the store and one line for each trial. A run that was cut short goes on
where it stopped.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random
from statistics import fmean, median

from scipy.stats import ttest_ind

from coldlap.core.comparison import MARGIN, StoppingRule
from coldlap.core.lease import Claim
from coldlap.lab.lab import Lab
from coldlap.pools.kinds import driver_for
from coldlap.steps.paired import Occasion, compare_sides
from coldlap.steps.sides import SideOptions, plan_side, side_of
from coldlap.store.home import Home

BASE = 50
TRIALS = {50: 100, 51: 20, 55: 20}
BUDGET_S = 20
ITERATIONS = 100


def usual_way(home, pool, a, b):
    """All of A, then all of B, and Welch's test over the iterations."""
    long_enough = pool.but(lap_s=0.7)
    with driver_for(long_enough, home).reserve(Claim(holder="the usual way")) as host:
        samples = [lap.samples_ms[:ITERATIONS] for lap in host.laps([a.workload, b.workload])]
    ratio = fmean(samples[1]) / fmean(samples[0])
    differs = ttest_ind(*samples, equal_var=False).pvalue < 0.05 and abs(ratio - 1) > MARGIN
    return ("slower" if ratio > 1 else "faster") if differs else "same", ratio


def trial(home, pool, a, b):
    found = compare_sides(home, pool, a, b, StoppingRule(budget_s=BUDGET_S), Occasion())
    usual, usual_ratio = usual_way(home, pool, a, b)
    return found.headline.model_dump() | {
        "spent_s": found.spent_s,
        "usual": usual,
        "usual_ratio": usual_ratio,
        "load": os.getloadavg()[0],
    }


def summarise(rows):
    for depth in TRIALS:
        own = [row for row in rows if row["depth"] == depth]
        middle = {key: median(row[key] for row in own) for key in ("ratio", "pairs", "spent_s")}
        print(f"{depth / BASE - 1:.0%} more work, {len(own)} trials")
        print("  compare:", dict(Counter(row["verdict"] for row in own)), "medians:", middle)
        print("  longest:", round(max(row["spent_s"] for row in own), 1), "s")
        print("  usual:  ", dict(Counter(row["usual"] for row in own)), end=" ")
        print(f"farthest from 1: {max(abs(row['usual_ratio'] - 1) for row in own):.0%}")
    loads = [row["load"] for row in rows]
    print(f"Load average {min(loads):.1f} to {max(loads):.1f}, median {median(loads):.1f}")


def main(folder):
    folder = folder.absolute()
    home, lab, record = Home(folder), Lab.open(), folder / "trials.jsonl"
    files = {depth: folder / f"stack{depth}.pte" for depth in TRIALS}
    if not all(file.exists() for file in files.values()):
        script = Path(__file__).with_name("convolutions.py")
        subprocess.run([sys.executable, script, folder, *map(str, files)], check=True)
    sides = {
        depth: side_of(home, plan_side(lab, home, str(file), SideOptions()), file.name)
        for depth, file in files.items()
    }
    order = [depth for depth, count in TRIALS.items() for _ in range(count)]
    Random(0).shuffle(order)
    record.touch()
    rows = [json.loads(line) for line in record.read_text().splitlines()]
    for depth in order[len(rows) :]:
        rows.append({"depth": depth} | trial(home, lab.pool("host"), sides[BASE], sides[depth]))
        with record.open("a") as file:
            print(json.dumps(rows[-1]), file=file)
    summarise(rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
