import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from coldlap.judge.intervals import rank_when_fixed, rank_when_sequential
from coldlap.judge.ratios import pairs_needed, ratio_over


def test_looking_after_every_pair_misses_the_median_under_5_percent_of_the_time():
    """Exactly, by following every path of a fair coin."""
    alive = np.array([1.0])
    for n in range(1, 2001):
        alive = np.convolve(alive, [0.5, 0.5])
        k = rank_when_sequential(n)
        alive[:k] = alive[n + 1 - k :] = 0
    assert 0.95 <= alive.sum() < 0.99


@pytest.mark.parametrize("n", [5, 6, 9, 12, 40, 1500])
def test_a_fixed_number_of_pairs_gets_the_narrowest_interval_that_reaches_95_percent(n):
    k = rank_when_fixed(n)
    assert 2 * binom.cdf(k - 1, n, 0.5) <= 0.05 < 2 * binom.cdf(k, n, 0.5)


@pytest.mark.parametrize(
    ("metric", "low", "high", "verdict"),
    [
        ("latency_ms", 1.02, 1.04, "slower"),
        ("latency_ms", 0.9, 0.95, "faster"),
        ("latency_ms", 1.002, 1.008, "same"),
        ("latency_ms", 0.99, 1.06, "unsure"),
        ("latency_ms", 1.001, 1.015, "unsure"),
        ("decode_tokens_per_s", 0.9, 0.95, "slower"),
    ],
)
def test_a_verdict_takes_both_the_interval_and_the_margin(metric, low, high, verdict):
    found = ratio_over(metric, np.linspace(low, high, 9), 0.01)
    assert (found.verdict, found.low, found.high) == (verdict, low, high)


def test_too_few_pairs_give_no_interval_however_clear_they_look():
    found = ratio_over("latency_ms", [2.0] * 5, 0.01)
    assert (found.verdict, found.low, found.ratio) == ("unsure", None, 2)


def test_the_pairs_said_to_be_needed_are_about_what_a_verdict_takes():
    spread = np.linspace(0.96, 1.04, 30)
    needed = pairs_needed(spread, 0.01)
    assert (
        ratio_over("latency_ms", np.linspace(0.96, 1.04, needed * 5 // 4), 0.01).verdict == "same"
    )
    assert (
        ratio_over("latency_ms", np.linspace(0.96, 1.04, needed * 3 // 4), 0.01).verdict == "unsure"
    )


RATIOS = st.lists(st.floats(0.5, 2), min_size=1, max_size=40)


@given(RATIOS, st.booleans(), st.randoms())
def test_an_interval_holds_the_median_whatever_the_order_of_pairs(ratios, fixed, chance):
    found = ratio_over("latency_ms", ratios, 0.01, fixed=fixed)
    assert found == ratio_over("latency_ms", chance.sample(ratios, len(ratios)), 0.01, fixed=fixed)
    assert found.low is None or found.low * 0.999999 <= found.ratio <= found.high * 1.000001


@given(RATIOS)
def test_swapping_the_sides_never_gives_the_same_side_the_blame_again(ratios):
    verdicts = [
        ratio_over("latency_ms", each, 0.01).verdict for each in (ratios, 1 / np.array(ratios))
    ]
    assert verdicts not in (["slower"] * 2, ["faster"] * 2)
