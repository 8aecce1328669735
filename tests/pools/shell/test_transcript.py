"""What the lap script printed, with numbers in it that cannot be."""

import pytest

from coldlap.core.errors import DeviceError
from coldlap.pools.shell.batch import Batch
from coldlap.pools.shell.transcript import NotReadyError, Transcript, read_laps
from coldlap.system.clock import now
from tests.support.phones import a_driver, a_workload

TRANSCRIPT = """lap 0
reading 100.00 skin 300
before.cpu 45000
before.load 0.51
before.clock policy0 scaling_cur_freq 1800000
began 101.00
ended 103.50
0.status 0
0.output Model loaded in 7.5 ms.
0.output Model executed successfully 1 time(s) in 4.5 ms.
0.usage Max RSS (KiB): 2048
end
"""
HUGE = ["9" * 15, "9" * 400, "9" * 5000]


@pytest.fixture
def lap_with(home, tmp_path):
    batch = Batch(a_driver(home).pool, [a_workload(tmp_path)])
    return lambda old, new: next(read_laps(TRANSCRIPT.replace(old, new), batch))


def test_an_absurd_time_temperature_or_status_is_a_fault_of_the_device(lap_with):
    assert lap_with("", "").duration_s == 2.5
    absurd = [*HUGE, "inf", "nan", "1e300", "-5000"]
    cases = [(old, new) for old in ("100.00", "101.00", "103.50", "300") for new in absurd]
    cases += [(old, new) for old in ("4.5", "7.5") for new in HUGE]
    cases += [("103.50", "99"), ("lap 0", "lap -1"), ("status 0", f"status {HUGE[0]}")]
    for old, new in cases:
        with pytest.raises(DeviceError, match="output is damaged"):
            lap_with(old, new)


def test_an_absurd_reading_beside_the_lap_is_unknown(lap_with):
    for number in HUGE:
        assert lap_with("45000", number).before.cpu_c is None
        assert "peak_memory_mb" not in lap_with("2048", number).values
    assert lap_with("0.51", HUGE[1]).before.load_average is None
    assert lap_with("1800000", HUGE[1]).before.clocks_khz == {}


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("warm 345 330", "its skin is at 34.5 °C, above 33.0 °C"),
        ("status 2", "its thermal status is 2"),
        ("battery 5", "its battery is at 5 %, below 20 %"),
    ],
)
def test_a_wait_at_the_gate_and_its_end_give_the_same_reason(home, tmp_path, obstacle, reason):
    transcript = Transcript(Batch(a_driver(home).pool, [a_workload(tmp_path)]), now)
    assert transcript.feed(f"reading 100.00 skin 345 {obstacle}").reason == reason
    with pytest.raises(NotReadyError, match=reason):
        transcript.feed(f"fault {obstacle}")
