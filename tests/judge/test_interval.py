import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldlap.judge.intervals import estimate


def test_one_lap_has_no_interval():
    assert estimate([2.0]).model_dump() == {"median": 2.0, "low": None, "high": None}


@pytest.mark.parametrize(
    ("count", "low", "high"), [(6, 1, 6), (9, 2, 8), (20, 6, 15), (100, 40, 61)]
)
def test_the_ends_are_the_tabulated_order_statistics(count, low, high):
    found = estimate(range(1, count + 1))
    assert (found.low, found.high) == (low, high)


@pytest.mark.parametrize("count", [2, 3, 5, 6, 12, 30])
def test_the_interval_covers_the_median_of_skewed_laps(count):
    draw = random.Random(count)
    found = [estimate([draw.lognormvariate(0, 0.3) for _ in range(count)]) for _ in range(10_000)]
    assert sum(each.low <= 1 <= each.high for each in found) >= 0.94 * 10_000


@given(st.lists(st.floats(1e-6, 1e9), min_size=2, max_size=40))
def test_the_interval_of_times_holds_their_median_and_is_never_negative(values):
    found = estimate(values)
    assert 0 <= found.low <= found.median <= found.high
