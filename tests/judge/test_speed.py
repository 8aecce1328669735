"""The usual speed of a device, and the laps that fall short of it."""

from datetime import timedelta

from coldlap.core.lap import Conditions
from coldlap.core.pool import Device
from coldlap.judge.speed import Rules, judged, noted
from tests.support.results import NOON, a_lap


class Phone:
    def __init__(self):
        self.speeds, self.build = {}, "1"

    @property
    def rules(self):
        device = Device(id="A", product="Pixel", os="12", fingerprint={"build": self.build})
        return Rules(0.1, "free clocks", device)

    def laps(self, *times_ms, hour=0, kind="C++", **fields):
        found = []
        for ms in times_ms:
            lap = a_lap(check_ms={kind: ms}, **fields).but(started_at=NOON + timedelta(hours=hour))
            lap, self.speeds = judged(lap, self.speeds, self.rules)
            found.append(lap)
        return found

    def marked(self, *times_ms, **options):
        return [bool(lap.marks) for lap in self.laps(*times_ms, **options)]


def test_a_lap_is_marked_once_its_device_is_clearly_slower_than_usual():
    phone = Phone()
    assert phone.marked(1, 1.02, 1.08, 1.3, 1) == [False, False, False, True, False]
    (lap,) = phone.laps(1.5)
    assert lap.slowdown == 1.5
    assert "50% longer than usual" in lap.marks[0]


def test_a_slow_lap_names_a_cause_that_was_read():
    phone = Phone()
    _, lap = phone.laps(1, 2, after=Conditions(ceilings_percent={"cpu7": 50}))
    assert "cpu7 is held to 50 %" in lap.marks[0]


def test_a_lap_that_was_kept_waiting_is_marked_on_a_first_day_and_teaches_nothing():
    phone = Phone()
    assert "kept waiting" in phone.laps(3, queued_share=0.4)[0].marks[0]
    assert phone.speeds == {}


def test_a_bad_first_day_is_forgotten_and_hours_of_load_teach_nothing():
    phone = Phone()
    phone.laps(*[2] * 300)
    phone.laps(*[1] * 30, hour=24)
    assert all(phone.marked(*[2] * 300, hour=30))
    assert all(phone.marked(*[2] * 300, hour=50))


def test_a_speed_that_lasts_a_day_becomes_the_usual_one_and_a_lap_says_so():
    phone = Phone()
    phone.laps(*[1] * 10)
    assert all(phone.marked(*[1.3] * 18, hour=1))
    first, second = phone.laps(1.3, 1.3, hour=26)
    assert (first.marks, second.marks, second.slowdown) == ((), (), 1)
    assert "30% slower for over a day" in first.notes[0]


def test_new_firmware_is_followed_within_one_job_but_excuses_no_later_slowness():
    phone = Phone()
    phone.laps(*[1] * 10)
    phone.build = "2"
    assert phone.marked(*[1.3] * 7) == [True] * 5 + [False] * 2
    assert all(phone.marked(*[2] * 10))


def test_each_kind_of_workload_and_core_has_its_own_usual_time():
    phone = Phone()
    phone.laps(1, kind="C++ at 2900 MHz")
    assert phone.marked(1.5, kind="C++ at 2300 MHz") == [False]


def test_a_lap_in_turns_is_never_marked():
    phone = Phone()
    phone.laps(1)
    lap = noted(a_lap(check_ms={"C++": 2}, queued_share=0.5), phone.speeds, phone.rules)
    assert (lap.marks, "ratios hold" in lap.notes[0]) == ((), True)
