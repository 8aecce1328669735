import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from coldlap.core.device import Curve, DeviceHistory, Health, Reading
from coldlap.core.lap import Conditions
from coldlap.leases.curve import fit, idle_level, observe, wait_s
from coldlap.leases.readiness import Cooldown, HealthRules, next_preferred_c, obstacle_to_lease
from coldlap.store import devices
from tests.support.results import a_lap


def cooling(start_c, seconds, tau_s=300, floor_c=26, noise_c=0.0, since=0):
    rng = random.Random(since)
    return [
        Reading(
            since + at,
            floor_c + (start_c - floor_c) * math.exp(-at / tau_s) + rng.gauss(0, noise_c),
            worked_s=0 if at else 20,
        )
        for at in range(0, seconds, 2)
    ]


@pytest.mark.parametrize("tau_s", [90, 300, 900])
def test_a_learnt_curve_tells_the_next_wait(tau_s):
    past = [
        r for n in range(3) for r in cooling(38, tau_s // 2, tau_s, noise_c=0.1, since=n * 1000)
    ]
    estimate_s = wait_s(fit(past), cooling(37, 2), limit_c=33, poll_s=2)
    assert estimate_s == pytest.approx(tau_s * math.log(11 / 7), rel=0.15)


def test_there_is_no_estimate_without_a_curve_that_reaches_the_limit():
    assert fit(cooling(26, 600, noise_c=0.05)) is None
    assert wait_s(Curve(tau_s=300, floor_c=35), cooling(38, 10), limit_c=33, poll_s=2) is None


@given(st.lists(st.tuples(st.floats(0, 9000), st.floats(1, 80), st.sampled_from([0, 0, 0, 9]))))
def test_any_readings_give_a_finite_estimate_or_none(steps):
    at = 0
    readings = [Reading(at := at + gap_s, celsius, worked_s) for gap_s, celsius, worked_s in steps]
    estimate_s = wait_s(fit(readings), readings, limit_c=33, poll_s=2)
    assert estimate_s is None or 2 <= estimate_s < math.inf


def test_the_idle_level_is_a_standstill_and_follows_the_room():
    assert idle_level(cooling(38, 400), None, settle_s=180) is None
    assert idle_level(cooling(38, 2000), None, settle_s=180) == pytest.approx(26, abs=0.1)
    assert idle_level(cooling(38, 2000, floor_c=30), 26, settle_s=180) == pytest.approx(30, abs=0.1)
    assert idle_level(cooling(24, 2), 26, settle_s=180) == 24


def test_use_by_others_starts_a_new_spell_and_old_readings_go(any_home):
    with any_home.db.write() as connection:
        observe(connection, "A", Reading(0, 30), 180)
        observe(connection, "A", Reading(1e6, 30), 180)
        device, rest = observe(connection, "A", Reading(1e6 + 60, 35), 180, used_at=1e6 + 50)
        assert rest == [Reading(1e6 + 60, 35, 50)]
        assert len(devices.readings(connection, "A")) == 2
        assert devices.history(connection, "A") == device


@pytest.mark.parametrize(
    ("conditions", "rested_s", "state", "reason"),
    [
        ({"skin_c": 33, "battery_c": 40}, 0, None, None),
        ({"skin_c": 33.2}, None, "cooling", "skin is at 33.2 °C"),
        ({"battery_c": 34}, None, "cooling", "battery is at 34.0 °C"),
        ({"skin_c": 30, "thermal_status": 1}, None, "cooling", "thermal status is 1"),
        ({"battery_percent": 5, "charging": True}, None, "cooling", "5 %, below 20 %"),
        ({"battery_percent": 5, "charging": False}, 0, "unavailable", "not charging"),
        ({}, 10, "cooling", "rests 60 s"),
        ({}, 61, None, None),
    ],
)
def test_what_keeps_a_device_from_a_lease(conditions, rested_s, state, reason):
    found = obstacle_to_lease(
        Conditions(**conditions), Cooldown(), DeviceHistory(id="A"), [], rested_s, 0
    )
    assert (found and found.state) == state
    assert not found or reason in found.reason


def test_the_limit_is_the_lower_of_the_absolute_one_and_the_one_above_idle():
    both = Cooldown(max_c=32, above_idle_c=3)
    assert [both.limit_c(idle_c) for idle_c in (25, 31, None)] == [28, 32, 32]
    assert Cooldown(above_idle_c=3).limit_c(42) == Cooldown().hot_c
    with pytest.raises(ValidationError, match="max_c must lie below hot_c"):
        Cooldown(max_c=40)


@pytest.mark.parametrize(
    ("marks", "after_c", "preferred_c"),
    [((), 36, 33), (("hot",), 38, 30), (("throttled",), 33, 31), (("drifting",), 33, 33)],
)
def test_only_a_lap_spoilt_by_heat_lowers_the_next_start(marks, after_c, preferred_c):
    lap = a_lap(marks=marks, before=Conditions(skin_c=32.5), after=Conditions(skin_c=after_c))
    assert next_preferred_c(33, lap, Cooldown()) == preferred_c


def test_each_further_failure_doubles_the_time_aside():
    health, untils = Health(), []
    for _ in range(5):
        health = HealthRules().after_failure(health, "why", at=0)
        untils.append(health.set_aside_until)
    assert untils == [None, None, 600, 1200, 2400]
