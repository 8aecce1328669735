import pytest
from pydantic import ValidationError

from coldlap.core.lap import Conditions
from coldlap.pools.shell.judge import Evidence, marks_of, notes_of
from coldlap.pools.shell.readings import Cluster, Snapshot
from coldlap.pools.shell.settings import AndroidPool

LOCKED = AndroidPool(name="a", kind="adb", root=True, clocks="locked")
FREE = AndroidPool(name="a", kind="adb")


def moment(ticks, khz=1_000_000, limiters=(), **conditions):
    clusters = {
        "little": Cluster((0,), 1, 1, 1, 1, {1: 500}),
        "big": Cluster((4,), khz, khz, khz, None, ticks),
    }
    return Snapshot(Conditions(**{"skin_c": 30} | conditions), clusters, list(limiters))


def evidence(after, samples_ms=(5,) * 30):
    before = moment({1_000_000: 100, 500_000: 900})
    return Evidence(before, after, samples_ms, {"big": 1_000_000}, frozenset({4}), fixed=False)


HELD = {1_000_000: 300, 500_000: 900}


@pytest.mark.parametrize(
    ("pool", "after", "mark"),
    [
        (LOCKED, moment(HELD), None),
        (LOCKED, moment(HELD, limiters=["cpu4"]), None),
        (LOCKED, moment({1_000_000: 280, 500_000: 920}), "big spent 10% of the lap away"),
        (LOCKED, moment({}, khz=500_000), "did not read back 1000 MHz"),
        (LOCKED, moment(HELD, skin_c=39), "hot: skin ended at 39.0 °C"),
        (LOCKED, moment(HELD, skin_c=None), "could not be read after"),
        (LOCKED, moment(HELD, thermal_status=1), "thermal status 1"),
        (FREE, moment(HELD, limiters=["cpu4"]), "cpu4 capped the CPU"),
        (FREE, moment(HELD, khz=500_000), "ceiling of big fell to 500 MHz"),
    ],
)
def test_a_lap_is_marked_for_what_spoilt_it(pool, after, mark):
    assert [mark in each for each in marks_of(evidence(after), pool)] == [True] * bool(mark)


def test_a_drift_is_marked_but_a_few_outliers_are_not():
    assert marks_of(evidence(moment(HELD), [5] * 27 + [50] * 3), LOCKED) == ()
    assert "+20%" in marks_of(evidence(moment(HELD), [5] * 20 + [6] * 10), LOCKED)[0]


def test_a_lock_that_cannot_be_set_or_proved_is_not_passed_over():
    assert "not locked" in marks_of(evidence(moment(HELD))._replace(targets_khz={}), LOCKED)[0]
    assert "no time_in_state" in next(notes_of(evidence(moment({})), LOCKED))


def test_locked_pools_may_start_warmer_unless_their_file_says_otherwise():
    assert (FREE.cooldown.limit_c(), LOCKED.cooldown.limit_c()) == (33, 36.5)
    strict = AndroidPool(name="a", kind="adb", root=True, clocks="locked", cooldown={"max_c": 30})
    assert strict.cooldown.limit_c() == 30
    assert AndroidPool.model_validate(LOCKED.model_dump()) == LOCKED


def test_locked_clocks_need_root():
    with pytest.raises(ValidationError, match="need 'root: true'"):
        AndroidPool(name="a", kind="adb", clocks="locked")
