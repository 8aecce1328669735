"""False alarms and the delay to detection, when a series is searched after every new point.

    python -m benchmarks.change_points [FOLDER...]

Without a folder it uses seeded series. A folder holds CSV files with a `value` column, and a
`labels.json` that maps each file's name to the indexes at which it changes.
"""

import csv
import json
import sys
from pathlib import Path
from statistics import median

from coldlap.judge.creep import find_changes
from tests.judge.noise import series

MARGIN = 5
NOISES = {
    "plain": {},
    "outliers and two modes": {"spikes": 0.05, "slow_mode": 0.2},
    "5 % daily cycle": {"daily": 0.05},
    "drift, cycle and outliers": {"drift": 0.03, "daily": 0.05, "spikes": 0.05},
}


def replay(values, labels):
    """The false alarms, and the number of new points after which each label was first found.

    An alarm within the margin of an earlier one is that one again, as it is to the alerts. A
    creep counts as one false alarm.
    """
    false, delays, has_crept = [], {}, False
    for length in range(1, len(values) + 1):
        steps, creeps = find_changes(values[:length])
        has_crept |= bool(creeps)
        for step in steps:
            if near := [label for label in labels if abs(step.at - label) <= MARGIN]:
                delays.setdefault(near[0], length - near[0])
            elif all(abs(step.at - other) > MARGIN for other in false):
                false.append(step.at)
    return len(false) + has_crept, list(delays.values())


def show(name, cases):
    outcomes = [replay(*case) for case in cases]
    false, delays = sum(f for f, _ in outcomes), [d for _, each in outcomes for d in each]
    points, labels = (sum(len(case[part]) for case in cases) for part in (0, 1))
    found = f"; found {len(delays)} of {labels}, median delay {median(delays)}" if delays else ""
    print(f"{name}: {false} false in {points} points, {1000 * false / points:.2f} a 1000{found}")


def read(folder):
    for name, labels in json.loads((folder / "labels.json").read_text()).items():
        with (folder / name).open() as file:
            yield [float(row["value"]) for row in csv.DictReader(file)], labels


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        show(folder.name, list(read(folder)))
    for name, noise in ({} if sys.argv[1:] else NOISES).items():
        show(name, [(series(200, s, steps=[(170, 1.05)], **noise), [170]) for s in range(30)])
