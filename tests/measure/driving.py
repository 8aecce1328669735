"""Runs a strategy on made-up laps, with no device."""

from coldlap.core.lap import Lap
from coldlap.measure.strategies import Paired
from tests.support.results import a_lap


def laps_for(batch, lap_of, first_round):
    """`lap_of(side)` gives a lap or its latency."""
    return [
        (made if isinstance(made := lap_of(side), Lap) else a_lap(made)).but(side=side, round=at)
        for at, sides in enumerate(batch.rounds, first_round)
        for side in sides
    ]


def drive(strategy, lap_of, lap_s=1):
    batches = []
    while batch := strategy(batches, lap_s * sum(map(len, batches))):
        batches.append(laps_for(batch, lap_of, batches[-1][-1].round + 1 if batches else 0))
    return batches


def run_race(race, lap_of):
    """Its end and all its laps, without replaying it for each batch."""
    steps, laps = race.steps(), []
    batch = next(steps)
    while True:
        taken = laps_for(batch, lap_of, laps[-1].round + 1 if laps else 0)
        laps += taken
        try:
            batch = steps.send(taken)
        except StopIteration as end:
            return end.value, laps


def until_over(source, rule, default_s=1000):
    """Each pair takes one second."""
    strategy, taken = Paired(rule, default_s, "seed"), [next(source)]
    while not strategy.is_over(taken, len(taken)):
        taken.append(next(source))
    return taken
