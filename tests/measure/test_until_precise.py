from itertools import chain, cycle, repeat
from random import Random

import pytest

from coldlap.core.pool import Sampling
from coldlap.judge.intervals import estimate
from coldlap.measure.strategies import Fixed, UntilPrecise
from tests.measure.driving import drive
from tests.support.results import a_lap

RULE = Sampling(min_laps=6, max_laps=20, precision=0.02, budget_s=60)
HOT = a_lap(9, marks=("ran hot",))


def sizes(strategy, laps, lap_s=1):
    return [len(batch) for batch in drive(strategy, lambda _: next(laps), lap_s)]


def test_laps_go_on_until_the_interval_is_tight_or_the_budget_is_spent():
    assert sizes(UntilPrecise(RULE), cycle([2, 2.001])) == [6]
    assert sum(sizes(UntilPrecise(RULE), cycle([2, 2.4]))) == 20
    assert sum(sizes(UntilPrecise(RULE), cycle([2, 2.4]), lap_s=8)) == 8


def test_an_interval_too_wide_to_trust_gets_more_time():
    assert sum(sizes(UntilPrecise(RULE), cycle([2, 6]), lap_s=10)) == 18


def test_a_marked_lap_is_run_again_twice_at_most():
    assert sizes(Fixed(3), chain([HOT], repeat(2))) == [3, 1]
    assert sizes(UntilPrecise(RULE), repeat(HOT)) == [6, 6, 6]
    assert sizes(UntilPrecise(RULE), chain([2, 2.4] * 3, repeat(HOT))) == [6, 1, 1, 1]


@pytest.mark.parametrize("spread", [0.02, 0.03, 0.04])
def test_stopping_when_the_interval_looks_narrow_keeps_its_coverage(spread):
    chance, covered = Random(1), 0
    for _ in range(2000):
        values = [chance.lognormvariate(0, spread) for _ in range(30)]
        looks = (estimate(values[:count], stopped_by_width=True) for count in range(6, 31))
        for found in looks:
            if found.half_width <= 0.02:
                break
        covered += found.low <= 1 <= found.high
    assert covered >= 0.95 * 2000
