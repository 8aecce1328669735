from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldlap.pools.device_farm.budget import (
    Cap,
    OverBudgetError,
    expected_minutes,
    needed_minutes,
    split,
    timeout_within,
)
from coldlap.pools.device_farm.settings import SETUP_MINUTES

LAP_MINUTES = st.floats(0.05, 70)


@given(st.integers(1, 200), LAP_MINUTES)
def test_a_split_keeps_every_lap_and_every_pair_within_150_minutes(pairs, lap_minutes):
    parts = split(2 * pairs, lap_minutes, round_laps=2)
    assert sum(parts) == 2 * pairs
    assert all(end % 2 == 0 for end in accumulate(parts))
    assert all(expected_minutes([laps], lap_minutes) <= 150 for laps in parts)


@given(st.integers(1, 60), LAP_MINUTES, st.floats(0, 300), st.floats(0, 300))
def test_even_a_run_that_hangs_stays_within_both_caps(laps, lap_minutes, in_run, today):
    caps, parts = (
        [Cap("run", 250, in_run), Cap("day", 300, today)],
        split(laps, lap_minutes),
    )
    left = min(250 - in_run, 300 - today)
    if needed_minutes(parts, lap_minutes) > left:
        with pytest.raises(OverBudgetError):
            timeout_within(caps, parts, lap_minutes)
    else:
        timeout = timeout_within(caps, parts, lap_minutes)
        assert max(5, expected_minutes(parts[:1], lap_minutes)) <= timeout <= 150
        assert timeout + SETUP_MINUTES <= left
