import math
from random import Random

import pytest

from coldlap.core.pool import Sampling
from coldlap.judge.figures import metrics_of, summed_up
from coldlap.output.results import status_of
from tests.support.results import a_lap, a_result

RULE = Sampling(min_laps=6, max_laps=10, precision=0.02, budget_s=60)
STEADY = [a_lap(2 + n / 1000) for n in range(6)]
NOISY = [a_lap(2 + n / 5, other_cores=1.0) for n in range(6)]
HOT = a_lap(9, marks=("ran hot",))


def test_a_marked_lap_stays_out_of_the_figures():
    result = summed_up(a_result(), [HOT, *STEADY], RULE)
    assert result.trusted
    assert result.metrics["latency_ms"].high == 2.005
    assert result.notes == ("1 lap left out: ran hot.",)


def test_too_few_unmarked_laps_are_untrusted_with_the_reason():
    result = summed_up(a_result(), [*STEADY[:5], HOT, HOT, HOT], RULE)
    assert (result.status, result.trusted) == ("measured", False)
    assert result.reasons == (
        "Only 5 of 8 laps met the pool's conditions, and it needs 6.",
        "Ran hot.",
    )


def test_a_wide_interval_is_said_with_its_likely_cause():
    assert "Other processes kept 1.0 cores busy" in summed_up(a_result(), NOISY, RULE).notes[0]


@pytest.mark.parametrize(
    ("latencies", "status"),
    [
        ([2], "untrusted"),
        ([1, 2, 3] * 2, "untrusted"),
        ([2, 2.4] * 3, "rough"),
        ([2] * 6, "trusted"),
    ],
)
def test_trust_takes_an_interval_that_is_not_too_wide(latencies, status):
    result = summed_up(a_result(), list(map(a_lap, latencies)), RULE.exactly(len(latencies)))
    assert (status_of(result), result.precise) == (status, status == "trusted")
    assert bool(result.reasons) == (status == "untrusted")


def test_a_tail_is_left_out_unless_every_lap_has_the_samples_for_it():
    laps = [a_lap().but(samples_ms=range(1, count)) for count in (300, 300, 300, 300, 300, 100)]
    result = summed_up(a_result(), laps, RULE)
    assert result.metrics["p90_ms"].median == pytest.approx(269.7, abs=0.1)
    assert ("p99_ms" in result.metrics, result.samples_needed) == (False, {"p99_ms": 200})


def test_the_interval_of_a_tail_holds_the_true_one():
    chance, covered = Random(0), 0
    for _ in range(1000):
        laps = [
            a_lap().but(samples_ms=[chance.expovariate(1) for _ in range(20)]) for _ in "123456"
        ]
        found = metrics_of(laps)["p90_ms"]
        covered += found.low <= math.log(10) <= found.high
    assert covered >= 950
