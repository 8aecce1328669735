"""Runs a strategy on made-up laps, with no device."""

from coldlap.measure.strategies import Paired
from tests.support.results import a_lap


def drive(strategy, lap_of, lap_s=1):
    """`lap_of(side)` gives a lap or its latency. Returns the batches."""
    batches, rounds, spent_s = [], 0, 0
    while batch := strategy(batches, spent_s):
        batches.append([])
        for sides in batch.rounds:
            for side in sides:
                lap = made if hasattr(made := lap_of(side), "marks") else a_lap(made)
                batches[-1].append(lap.but(side=side, round=rounds))
                spent_s += lap_s
            rounds += 1
    return batches


def until_over(source, rule, default_s=1000):
    """Each pair takes one second."""
    strategy, taken = Paired(rule, default_s, "seed"), [next(source)]
    while not strategy.is_over(taken, len(taken)):
        taken.append(next(source))
    return taken
