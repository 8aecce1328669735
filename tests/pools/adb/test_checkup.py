from pathlib import Path

from tests.sim.phone import ThermalModel
from tests.support.phones import a_driver, a_workload


def by_subject(findings):
    return {each.subject: (each.status, each.detail) for each in findings}


def test_a_sound_phone_passes_and_its_raw_output_is_saved(bench, home, workload):
    phone, driver = bench.add(root="magisk"), a_driver(home)
    found = by_subject([*driver.checkup(), *driver.trial(workload)])
    assert {status for status, _ in found.values()} == {"ok"}
    assert found["SIM1 root"][1] == "By `su -c`."
    assert "902 and 1459 MHz held" in found["SIM1 clocks"][1]
    raw = Path(found["SIM1 output"][1].split()[-1].rstrip("."))
    assert "Current temperatures from HAL" in raw.read_text()
    assert phone.changes() == {}


def test_each_thing_that_is_wrong_is_named(bench, home):
    locked = bench.add(authorised=False)
    bench.add(root=None)
    bench.add(missing_services=("thermalservice", "battery"))
    found = by_subject(a_driver(home).checkup())
    assert found[locked.address][0] == found["SIM2"][0] == "problem"
    assert "allow USB debugging" in found[locked.address][1]
    assert "grants no root" in found["SIM2"][1]
    assert found["SIM3 sensors"][0] == "warning"
    assert "skin unknown" in found["SIM3 sensors"][1]


def test_a_frequency_that_holds_is_found_below_one_that_does_not(bench, home, tmp_path):
    # Its die alone decides: it throttles above 60 % of full power, whatever the skin does.
    bench.add(model=ThermalModel(rise_c=0.1, tau_s=60, throttle_c=29, die_weight_c=5), speed=200)
    driver = a_driver(home, clocks={"mode": "locked", "percent": 100})
    status, detail = by_subject(driver.trial(a_workload(tmp_path, size=5_000_000)))["SIM1 clocks"]
    assert status == "problem"
    assert "set clocks.percent to 70" in detail


def test_a_runtime_that_cannot_measure_is_a_problem(bench, home, tmp_path):
    bench.add()
    found = by_subject(a_driver(home).trial(a_workload(tmp_path, logs_to="nowhere")))
    assert found["SIM1 lap"][0] == "problem"
    assert "EXECUTORCH_ENABLE_LOGGING" in found["SIM1 lap"][1]


def test_a_sound_lap_brings_back_a_phone_that_was_set_aside(bench, home, workload):
    phone = bench.add(capacity_bytes=1000)
    driver = a_driver(home, root=False, clocks="free", health={"max_failures": 1})
    assert "phone is full" in by_subject(driver.trial(workload))["SIM1 lap"][1]
    assert "set aside" in by_subject(driver.checkup())["SIM1"][1]
    phone.capacity_bytes = 10**9
    assert by_subject(driver.trial(workload))["SIM1 lap"][0] == "ok"
    assert driver.devices()[0].state == "ready"
