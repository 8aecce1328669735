"""How often `choose` picks right, and at what cost, on candidates whose true costs are known.

    python -m benchmarks.choose_simulated FOLDER [SEED]

FOLDER has one CSV for each series of a real phone, with a `value` column. Each try takes the noise
of one series: a lap is its candidate's cost times a value drawn from it, over its median.
"""

import csv
import math
import sys
from pathlib import Path
from random import Random
from statistics import median

from coldlap.core.pool import Sampling
from coldlap.experiments.choose.answer import Aim
from coldlap.experiments.choose.race import Race
from coldlap.measure.strategies import UntilPrecise
from tests.measure.driving import drive, run_race

TRIES, CANDIDATES = 100, 12
SLOWEST = 2.5
"""Costs are drawn evenly, on a log scale, between 1 and this."""


def noises_in(folder):
    for file in sorted(folder.glob("*latency.csv")):
        values = [float(row["value"]) for row in csv.DictReader(file.read_text().splitlines())]
        yield [value / median(values) for value in values]


def one_try(chance, noise, margin):
    costs = [math.exp(chance.uniform(0, math.log(SLOWEST))) for _ in range(CANDIDATES)]
    race = Race([0] * CANDIDATES, "latency_ms", margin, [()] * CANDIDATES, 30, math.inf, "seed")
    final, laps = run_race(race, lambda side: costs[side] * chance.choice(noise))
    best = final.ranking[0]
    shown = median(lap.figures["latency_ms"] for lap in final.laps if lap.side == best)
    in_full = [drive(UntilPrecise(Sampling()), lambda _: chance.choice(noise)) for _ in costs]
    return {
        "right": costs[best] <= min(costs) * (1 + margin),
        "laps": len(laps),
        "laps in full": sum(len(batch) for batches in in_full for batch in batches),
        "error": math.log(shown / costs[best]),
    }


if __name__ == "__main__":
    noises, chance = list(noises_in(Path(sys.argv[1]))), Random(sys.argv[2] if sys.argv[2:] else 0)
    tries = [one_try(chance, chance.choice(noises), Aim().margin) for _ in range(TRIES)]
    total = {key: sum(each[key] for each in tries) for key in tries[0]}
    print(f"The best, or one within the margin: {total['right']} of {TRIES}")
    print(f"Laps: {total['laps'] / TRIES:.0f}, against {total['laps in full'] / TRIES:.0f} in full")
    error = median(each["error"] for each in tries)
    print(f"The winner's figure is off by {error:+.2%} at the median")
