import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldlap.judge.steps import find_steps
from tests.judge.noise import series

NOISES = {
    "plain": {},
    "outliers": {"spikes": 0.1},
    "two modes": {"slow_mode": 0.25},
    "drift": {"drift": 0.1},
    "a daily cycle": {"daily": 0.08},
    "everything": {"spikes": 0.05, "drift": -0.08, "daily": 0.05},
}


def places(*arguments):
    return [step.at for step in find_steps(*arguments)]


@pytest.mark.parametrize("noise", NOISES)
def test_noise_alone_is_no_step(noise):
    assert sum(len(places(series(200, seed, **NOISES[noise]))) for seed in range(20)) <= 1


@pytest.mark.parametrize("noise", NOISES)
def test_a_step_of_10_percent_is_found_where_it_is_and_at_its_size(noise):
    found = [find_steps(series(200, s, steps=[(130, 1.1)], **NOISES[noise])) for s in range(20)]
    right = [s[0].ratio for s in found if len(s) == 1 and abs(s[0].at - 130) <= 5]
    assert len(right) >= 18
    assert np.median(right) == pytest.approx(1.1, abs=0.015)


def test_a_regression_and_its_revert_are_two_steps():
    assert places(series(300, 0, steps=[(140, 1.2), (152, 1 / 1.2)])) == [140, 152]


def test_a_short_run_of_outliers_is_no_step():
    assert places(series(100, 0, steps=[(60, 2), (64, 0.5)])) == []


def test_any_step_counts_in_a_series_without_noise_and_none_in_a_flat_one():
    assert places([1000.0] * 30 + [1001.0] * 30) == [30]
    assert places([1.0] * 60) == []


def test_a_change_of_unit_is_no_step_but_a_step_on_both_units_is():
    units = ["A"] * 60 + ["B"] * 60
    assert places(series(120, 0, steps=[(60, 1.2)]), None, units) == []

    units = np.random.default_rng(0).choice(["A", "B"], 120).tolist()
    values = series(120, 0, sd=0.01, steps=[(70, 1.04)])
    offset = [
        value * (1.3 if unit == "B" else 1) for value, unit in zip(values, units, strict=True)
    ]
    assert places(offset, None, units) == [pytest.approx(70, abs=1)]


def test_with_times_a_daily_cycle_is_taken_out_despite_gaps():
    kept = np.sort(np.random.default_rng(0).choice(360, 150, replace=False))
    values = np.array(series(360, 0, sd=0.005, daily=0.15, steps=[(kept[100], 1.03)]))[kept]
    assert places(values, kept * 7200.0) == [100]


def test_values_around_zero_give_a_place_but_no_ratio():
    (step,) = find_steps([value - 10.5 for value in series(80, 0, steps=[(40, 1.1)])])
    assert (step.at, step.ratio) == (40, None)


@given(st.lists(st.floats(-1e12, 1e12) | st.sampled_from([0, 1, 2]), max_size=60))
def test_any_numbers_give_places_within_the_series(values):
    assert all(0 < at < len(values) for at in places(values))
