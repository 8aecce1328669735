from coldlap.core.pool import Sampling
from coldlap.verdicts.figures import summed_up, wants_more
from tests.support.results import a_lap, a_result

RULE = Sampling(min_laps=6, max_laps=10, precision=0.02, budget_s=60)
STEADY = [a_lap(2 + n / 1000) for n in range(6)]
NOISY = [a_lap(2 + n / 5, other_cores=1.0) for n in range(6)]
HOT = a_lap(9, marks=("ran hot",))


def test_laps_go_on_until_the_interval_is_tight_or_the_budget_is_spent():
    assert not wants_more(STEADY, RULE, 1)
    assert wants_more(NOISY, RULE, 1)
    assert not wants_more(NOISY, RULE, 60)
    assert not wants_more(NOISY * 2, RULE, 1)


def test_a_marked_lap_stays_out_of_the_figures():
    result = summed_up(a_result(), [HOT, *STEADY], RULE)
    assert result.trusted
    assert result.metrics["latency_ms"].high == 2.005
    assert result.notes == ("1 lap left out: ran hot",)


def test_too_few_unmarked_laps_are_untrusted_with_the_reason():
    result = summed_up(a_result(), [*STEADY[:5], HOT, HOT, HOT], RULE)
    assert (result.status, result.trusted) == ("measured", False)
    assert result.reasons == ("Only 5 of 6 laps met the pool's conditions.", "ran hot")


def test_a_wide_interval_is_said_with_its_likely_cause():
    assert "Other processes kept 1.0 cores busy" in summed_up(a_result(), NOISY, RULE).notes[0]
