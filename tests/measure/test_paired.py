from itertools import chain, count, repeat
from random import Random

import pytest

from coldlap.core.comparison import Pair, StoppingRule
from coldlap.judge.ratios import all_ratios, pairs_of
from coldlap.measure.strategies import ENOUGH_PAIRS, Paired
from tests.judge.noise import KINDS, pairs
from tests.measure.driving import drive, until_over
from tests.support.results import a_lap

MARKED = Pair(a={}, b={}, ratios={"latency_ms": 9}, marks=("it ran hot",))


def decide(source, default_s=1000, **rule):
    taken = until_over(source, StoppingRule(**rule), default_s)
    return all_ratios(taken, StoppingRule(**rule), len(taken))[0]


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_the_truth_although_they_stop_early(kind):
    truths = [1, 1.005, 1.01, 1.02, 1.1] * 60
    found = [decide(pairs(t, seed, **KINDS[kind]), budget_s=60) for seed, t in enumerate(truths)]
    covered = sum(each.low <= truth <= each.high for each, truth in zip(found, truths, strict=True))
    assert covered >= 0.94 * len(truths)


def test_it_stops_as_soon_as_it_knows():
    found = decide(pairs(1.5, 0))
    assert (found.verdict, found.pairs, found.more_s) == ("slower", 9, None)


def test_unsure_keeps_to_the_budget_and_says_how_much_more_it_needs():
    found = decide(pairs(1, 1, sd=0.03), budget_s=20)
    assert (found.verdict, found.pairs) == ("unsure", 20)
    assert found.more_s == found.more_pairs > 10
    assert "more" in found.still_needs


def test_a_default_budget_does_not_cut_slow_pairs_short_of_an_interval():
    assert decide(pairs(1, 0, sd=0.2), default_s=2).pairs == ENOUGH_PAIRS


def test_a_fixed_number_of_pairs_is_taken_even_when_fewer_would_do():
    assert decide(pairs(1.5, 0), pairs=15).pairs == 15


def test_marked_pairs_do_not_count():
    good = pairs(1, 0, sd=0.001)
    found = decide(MARKED if turn % 2 else next(good) for turn in count())
    assert (found.verdict, found.pairs) == ("same", 9)


def test_a_device_that_marks_every_pair_is_given_up():
    assert len(until_over(repeat(MARKED), StoppingRule())) == 3


def test_a_side_that_is_slower_in_most_iterations_is_slower():
    chance = Random(0)

    def lap_of(side):
        slow = (1.3 if side and chance.random() < 0.6 else 1 for _ in range(30))
        return a_lap().but(samples_ms=[each * chance.gauss(5, 0.05) for each in slow])

    rule = StoppingRule()
    for seed in range(20):
        laps = chain(*drive(Paired(rule, 60, str(seed)), lap_of))
        latency = all_ratios(pairs_of(laps), rule, 1)[0]
        assert (latency.verdict, latency.ratio) == ("slower", pytest.approx(1.29, abs=0.02))


def test_order_is_random_within_each_pair_and_the_same_when_asked_again():
    strategy = Paired(StoppingRule(pairs=20), 1, "seed", at_once=True)
    rounds = strategy([], 0).rounds
    assert (len(rounds), set(map(tuple, rounds))) == (20, {(0, 1), (1, 0)})
    assert strategy([], 0).rounds == rounds


def test_a_lap_that_was_run_again_replaces_its_first_try():
    (pair,) = pairs_of([a_lap(99, marks=("hot",)), a_lap(3, side=1), a_lap(2)])
    assert (pair.ratios["latency_ms"], pair.marks) == (1.5, ())


def test_the_wait_for_a_core_is_no_part_of_a_lap_in_turns():
    (pair,) = pairs_of([a_lap(2), a_lap(7, side=1, queued_ms=(4,))])
    assert pair.ratios["latency_ms"] == 1.5
