import zipfile

import pytest

from coldlap import api
from tests.sim.phone import ThermalModel
from tests.support.phones import a_driver, a_workload, add_pool, trial


def by_subject(findings):
    return {each.subject: (each.status, each.detail) for each in findings}


def test_a_sound_phone_passes_every_assumption(bench, home, workload):
    phone, driver = bench.add(root="magisk"), a_driver(home)
    found = by_subject([*driver.checkup(), *trial(driver, workload)])
    assert {status for status, _ in found.values()} == {"ok"}
    assert found["SIM1 root"][1] == "By `su -c`."
    assert "902 and 1459 MHz held" in found["SIM1 clocks"][1]
    assert "cpubw stood at 14236" in found["SIM1 memory"][1]
    assert found["SIM1 hang-up"][1].startswith("Held")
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
    status, detail = by_subject(trial(driver, a_workload(tmp_path, size=5_000_000)))["SIM1 clocks"]
    assert status == "problem"
    assert "set clocks.percent to 70" in detail


def test_a_runtime_that_cannot_measure_is_a_problem(bench, home, tmp_path):
    bench.add()
    found = by_subject(trial(a_driver(home), a_workload(tmp_path, logs_to="nowhere")))
    assert found["SIM1 lap"][0] == "problem"
    assert "EXECUTORCH_ENABLE_LOGGING" in found["SIM1 lap"][1]


def test_a_sound_lap_brings_back_a_phone_that_was_set_aside(bench, home, workload):
    phone = bench.add(capacity_bytes=1000)
    driver = a_driver(home, root=False, clocks="free", health={"max_failures": 1})
    assert "phone is full" in by_subject(trial(driver, workload))["SIM1 lap"][1]
    assert "set aside" in by_subject(driver.checkup())["SIM1"][1]
    phone.capacity_bytes = 10**9
    assert by_subject(trial(driver, workload))["SIM1 lap"][0] == "ok"
    assert driver.devices()[0].state == "ready"


@pytest.mark.parametrize(("heeds", "sdk"), [(True, "33"), (False, "31"), (False, "26")])
def test_a_fixed_mode_that_does_nothing_is_advised_against(bench, home, workload, heeds, sdk):
    hardware = bench.add(root=None).hardware
    hardware.heeds_fixed_performance, hardware.properties["ro.build.version.sdk"] = heeds, sdk
    clocks = trial(a_driver(home, root=False, clocks="fixed"), workload)[-1]
    assert (clocks.held, "'clocks: free'" in clocks.detail) == (heeds, not heeds)


def test_the_archive_tells_what_held_and_has_no_serial_or_name(
    bench, home, lab, exported, monkeypatch
):
    tiny = exported("tiny")
    monkeypatch.setattr("coldlap.doctor.export", lambda *_: tiny)
    phone, locked = bench.add("8AAY0GK55"), bench.add(authorised=False)
    phone.hardware.files.show("proc/self/cgroup", "0::/uid_0/pid_911")
    add_pool(lab, clocks="free")
    *findings, last = api.doctor(pools=["phones"])
    assert {each.subject: each.held for each in findings if each.assumption} == {
        f"8AAY0GK55 {what}": what != "cgroup"
        for what in ("sensors", "cpufreq", "hang-up", "lap", "cgroup")
    }
    assert last.detail.startswith("4 of 5 assumptions held.")
    with zipfile.ZipFile(last.detail.split()[-1]) as archive:
        text = "".join(name + archive.read(name).decode() for name in archive.namelist())
    assert all(
        each in text for each in ("Current temperatures from HAL", "Did not hold", "Pixel 3")
    )
    for private in ("8AAY0GK55", phone.address, locked.address, "127.0.0.1", str(lab)):
        assert private not in text
