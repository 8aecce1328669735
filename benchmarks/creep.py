"""How often creep is found, and how often noise is taken for a change.

    python -m benchmarks.creep FOLDER [SEED]

FOLDER holds CSV files of real results with no change. Each new series draws from one of them.
"""

import csv
import sys
from pathlib import Path
from statistics import median

import numpy as np

from coldlap.judge.creep import find_changes

DRAWS = 5


def drawn(folder, chance, count):
    for file in sorted(folder.glob("*.csv")):
        with file.open() as rows:
            values = [float(row["value"]) for row in csv.DictReader(rows)]
        yield from (chance.choice(values, count) for _ in range(DRAWS))


def main(folder, seed=0):
    folder, chance = Path(folder), np.random.default_rng(int(seed))
    for before, after in ((0, 0), (60, 0), (60, 40)):
        ramp = 1.2 ** np.clip((np.arange(before + 100 + after) - before) / 99, 0, 1)
        found = [find_changes((each * ramp).tolist()) for each in drawn(folder, chance, len(ramp))]
        sizes = [creeps[0].ratio for _, creeps in found if creeps and creeps[0].ratio > 1]
        as_steps = sum(bool(steps) and not creeps for steps, creeps in found)
        print(
            f"20 % over 100 points, with {before} before and {after} after: {len(sizes)} of "
            f"{len(found)} found, median {median(sizes) - 1:+.1%}; {as_steps} more as steps"
        )
    found = [find_changes(each.tolist()) for each in drawn(folder, chance, 360)]
    steps, creeps = (sum(len(each[part]) for each in found) for part in (0, 1))
    rate = 1000 * (steps + creeps) / (360 * len(found))
    print(f"No change: {steps} steps and {creeps} creeps, {rate:.3f} in 1,000 points")


if __name__ == "__main__":
    main(*sys.argv[1:])
