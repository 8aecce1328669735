import math
from random import Random

import pytest

from coldlap.core.requirement import Requirement
from coldlap.experiments.choose.race import FINAL_ROUNDS, FIRST_ROUNDS, Race
from tests.measure.driving import drive, run_race
from tests.support.results import a_lap


def a_race(count, *require, **changes):
    usual = {"ranks": [0] * count, "metric": "latency_ms", "margin": 0.02, "most_rounds": 30}
    usual |= {"requirements": [list(map(Requirement.parse, require))] * count, "budget_s": math.inf}
    return Race(**usual | changes, seed="seed")


def noisy(costs, seed=0, spread=0.03, **values):
    chance = Random(seed)
    return lambda side: a_lap(
        costs[side] * chance.lognormvariate(0, spread),
        values={name: each[side] for name, each in values.items()},
    )


def laps_of(laps, side):
    return [lap for lap in laps if lap.side == side]


def test_clear_losers_are_dropped_early_and_the_last_two_run_fresh_laps():
    final, laps = run_race(a_race(5), noisy([3, 1.05, 2, 1, 1.5]))
    assert final.ranking == [3, 1, 4, 2, 0]
    assert [len(laps_of(laps, side)) for side in (0, 2, 4)] == [FIRST_ROUNDS] * 3
    assert final.laps == laps[-2 * FINAL_ROUNDS :]


def test_replaying_the_batches_reaches_the_same_end():
    race = a_race(3)
    assert race.replay(drive(race, noisy([2, 1, 1.1]))) == run_race(race, noisy([2, 1, 1.1]))[0]


def test_the_winner_among_equals_is_not_flattered():
    errors = []
    for seed in range(40):
        final, _ = run_race(a_race(6, most_rounds=9), noisy([1] * 6, seed, spread=0.05))
        errors += [math.log(lap.samples_ms[0]) for lap in laps_of(final.laps, final.ranking[0])]
    assert sum(errors) / len(errors) == pytest.approx(0, abs=0.006)


def test_a_candidate_that_breaks_a_requirement_puts_no_other_out():
    lap_of = noisy([1, 2, 3], peak_memory_mb=[90, 40, 40])
    assert run_race(a_race(3, "peak_memory_mb<50"), lap_of)[0].ranking == [1, 2]
    assert run_race(a_race(3, "peak_memory_mb<10"), lap_of)[0].ranking == []


def test_a_leader_that_breaks_a_requirement_in_its_fresh_laps_gives_way():
    taken = []

    def lap_of(side):
        taken.append(side)
        memory = 90 if side == 0 and taken.count(0) > FIRST_ROUNDS else 40
        return a_lap(1 + side + len(taken) / 1e6, values={"peak_memory_mb": memory})

    assert run_race(a_race(3, "peak_memory_mb<50"), lap_of)[0].ranking == [1, 2]


def test_a_rate_is_better_when_it_is_higher_and_a_rank_outweighs_any_speed():
    rates = noisy([1, 1], decode_tokens_per_s=[10, 20])
    assert run_race(a_race(2, metric="decode_tokens_per_s"), rates)[0].ranking == [1, 0]
    assert run_race(a_race(3, ranks=[2, 0, 0]), noisy([1, 5, 3]))[0].ranking == [2, 1, 0]


def test_a_pool_that_is_paid_by_the_batch_gets_one():
    race = a_race(3, at_once=True)
    batches = drive(race, noisy([2, 1, 3]))
    assert (len(batches), race.replay(batches).ranking) == (1, [1, 0, 2])


def test_a_device_that_marks_every_lap_is_given_up():
    final, laps = run_race(a_race(2), lambda _: a_lap(marks=("hot",)))
    assert (final.ranking, len(laps)) == ([], 6)
