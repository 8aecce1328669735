"""Seeded noise like a phone's: drift, a daily cycle, outliers and two modes."""

from random import Random

import numpy as np

from coldlap.core.comparison import Pair

POINTS_A_DAY = 12
KINDS = {
    "plain": {},
    "drift": {"drift": 0.004},
    "outliers": {"spikes": 0.1},
    "two modes": {"slow_mode": 0.3},
    "all three": {"drift": 0.004, "spikes": 0.1, "slow_mode": 0.3},
}


def pairs(ratio, seed, *, sd=0.01, drift=0.0, spikes=0.0, slow_mode=0.0):
    """Endless pairs in random order, on a device whose speed wanders and creeps lap by lap."""
    chance, level = Random(seed), 0.0
    while True:
        laps = {}
        for side in chance.sample("ab", 2):
            level += chance.gauss(drift, 2 * drift)
            noise = chance.gauss(0, sd) + 0.15 * (chance.random() < slow_mode)
            noise += chance.expovariate(2) * (chance.random() < spikes)
            laps[side] = float(np.exp(level + noise)) * (ratio if side == "b" else 1)
        a, b = ({"latency_ms": laps[side]} for side in "ab")
        yield Pair(a=a, b=b, ratios={"latency_ms": laps["b"] / laps["a"]})


def series(count, seed, *, sd=0.02, steps=(), drift=0.0, daily=0.0, spikes=0.0, slow_mode=0.0):
    """`steps` are (index, ratio). `drift` is the change over the whole series."""
    chance, index = np.random.default_rng(seed), np.arange(count)
    logs = chance.normal(0, sd, count) + drift * index / count
    logs += daily * np.sin(2 * np.pi * index / POINTS_A_DAY + chance.uniform(0, 7))
    logs += 0.15 * (chance.random(count) < slow_mode)
    logs += chance.exponential(0.5, count) * (chance.random(count) < spikes)
    for at, ratio in steps:
        logs[at:] += np.log(ratio)
    return (10 * np.exp(logs)).tolist()
