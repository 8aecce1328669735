import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldlap.judge.creep import find_changes
from tests.judge.noise import series


@pytest.mark.parametrize("noise", [{}, {"spikes": 0.1}, {"slow_mode": 0.25}, {"daily": 0.05}])
def test_a_creep_is_found_whole_and_noise_is_none(noise):
    found = [find_changes(series(150, seed, drift=np.log(1.25), **noise)) for seed in range(10)]
    ratios = [creeps[0].ratio for steps, creeps in found if len(creeps) == 1 and not steps]
    assert (len(ratios) >= 9, np.median(ratios)) == (True, pytest.approx(1.25, abs=0.03))
    assert not any(find_changes(series(150, seed, **noise))[1] for seed in range(10))


def test_a_staircase_of_small_steps_is_one_creep_and_a_large_step_in_it_stays():
    stairs = [(at, 1.01) for at in range(50, 150, 6)]
    steps, (creep,) = find_changes(series(200, 1, sd=0.003, steps=[*stairs, (100, 1.3)]))
    assert [step.at for step in steps] == [100]
    assert creep[:3] == (
        pytest.approx(47, abs=5),
        pytest.approx(149, abs=5),
        pytest.approx(1.185, abs=0.01),
    )


def test_a_step_is_no_creep():
    found = [find_changes(series(120, seed, steps=[(70, 1.12)])) for seed in range(20)]
    assert [(len(steps), creeps) for steps, creeps in found] == [(1, [])] * 20


@pytest.mark.parametrize(("length", "ratio"), [(5, 1.3), (7, 0.6), (12, 2)])
def test_a_brief_level_that_lies_far_off_is_two_steps(length, ratio):
    values = series(90, 2, sd=0.01, steps=[(40, ratio), (40 + length, 1 / ratio)])
    (there, back), creeps = find_changes(values)
    assert (there.at, back.at, creeps) == (40, 40 + length, [])
    assert (there.ratio, back.ratio) == pytest.approx((ratio, 1 / ratio), rel=0.02)


def test_a_slow_mode_that_becomes_common_is_reported_at_the_size_of_the_mean():
    chance = np.random.default_rng(3)
    slow = np.append(chance.random(120) < 0.05, chance.random(120) < 0.5)
    (step,), _ = find_changes((np.array(series(240, 0, sd=0.01)) * (1 + 0.4 * slow)).tolist())
    assert step.ratio == pytest.approx(1.17, abs=0.04)


@given(st.lists(st.floats(1e-9, 1e12) | st.sampled_from([1, 2]), min_size=18, max_size=70))
def test_any_numbers_give_creeps_within_the_series(values):
    assert all(0 <= each.start < each.end < len(values) for each in find_changes(values)[1])
