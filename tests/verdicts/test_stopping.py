from itertools import count

import pytest

from coldlap.core.comparison import Pair, StoppingRule
from coldlap.steps.paired import ENOUGH_PAIRS, until_known
from coldlap.verdicts.ratios import all_ratios
from tests.stats.noise import KINDS, pairs

MARKED = Pair(a={}, b={}, ratios={"latency_ms": 9}, marks=("it ran hot",))


def decide(source, default_s=1000, **rule):
    """Each pair takes one second."""
    taken, rule = [], StoppingRule(**rule)
    found = until_known(lambda: taken.append(1) or next(source), rule, default_s, taken.__len__)
    return all_ratios(found, rule, len(taken))[0]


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
    assert len(until_known(lambda: MARKED, StoppingRule(), 1000, lambda: 0)) == 3
