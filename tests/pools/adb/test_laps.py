"""The real lap script, under mksh and toybox, behind the real adb server."""

from dataclasses import replace
from pathlib import Path

import pytest

from coldlap.core.errors import ProgramError
from coldlap.core.job import Workload
from coldlap.lab.lab import Lab
from coldlap.runners.values import decode
from tests.sim.phone import MODELS
from tests.support.phones import CLAIM, a_driver, a_workload, run_laps
from tests.support.programs import require

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("root", "way"), [("aosp", "su 0 sh -c"), ("magisk", "su -c"), ("adb", "adb root")]
)
def test_clocks_are_locked_for_the_lap_by_any_root_and_then_restored(
    bench, home, workload, root, way
):
    phone = bench.add(root=root)
    with a_driver(home).reserve(CLAIM) as reserved:
        [lap] = reserved.laps([workload])
    [truth] = phone.runs
    assert truth.changes["policy4/scaling_min_freq"] == "1459200"
    assert truth.changes["vendor.powerhal.init"] == "0"
    assert "init.svc.vendor.thermal-engine" not in truth.changes
    assert truth.changes["bus/min_freq"] == reserved.device.fingerprint["soc:qcom,cpubw"] == "14236"
    assert truth.cores == "f0"
    assert phone.changes() == {}
    assert (lap.marks, lap.notes, len(lap.warmup_ms), len(lap.samples_ms)) == ((), (), 10, 50)
    assert lap.after.clocks_khz == {"policy0": 902_400, "policy4": 1_459_200}
    assert (lap.before.battery_percent, lap.before.charging, lap.before.screen_on) == (
        80,
        True,
        False,
    )
    assert lap.values.keys() == {"load_ms", "peak_memory_mb"}
    assert reserved.device.simulated
    assert reserved.device.fingerprint["root"] == way


@pytest.mark.parametrize("bus", ["17000010.devfreq_mif", "17000090.devfreq_dsu"])
def test_a_newer_pixels_memory_clocks_are_locked_too(bench, home, workload, monkeypatch, bus):
    monkeypatch.setattr("tests.sim.phone.sysfs.Bus.FOLDER", f"sys/class/devfreq/{bus}")
    phone = bench.add()
    [lap] = run_laps(a_driver(home), workload)
    assert (phone.runs[0].changes["bus/min_freq"], phone.changes()) == ("14236", {})
    assert lap.after.bus_clocks == {bus: 14236}


def test_the_shipped_pools_clocks_suit_android_8(bench, home, workload):
    bench.add(root=None).hardware.properties["ro.build.version.sdk"] = "26"
    clocks = Lab(ROOT).pool("adb").clocks.model_dump()
    [lap] = run_laps(a_driver(home, root=False, clocks=clocks), workload)
    assert (lap.marks, lap.notes) == ((), ())


def test_thermal_protection_stops_only_when_the_pool_asks(bench, home, workload):
    phone = bench.add()
    clocks = {"mode": "locked", "stop_thermal_daemons": True}
    [lap] = run_laps(a_driver(home, clocks=clocks), workload)
    assert phone.runs[0].changes["init.svc.vendor.thermal-engine"] == "stopped"
    assert "thermal daemons were stopped" in lap.notes[0]
    assert phone.changes() == {}


def test_without_root_the_fixed_performance_mode_is_used_where_there_is_one(bench, home, workload):
    phone, driver = bench.add(root=None), a_driver(home, root=False, clocks="fixed")
    [lap] = run_laps(driver, workload)
    assert (lap.marks, "mode left policy4 free" in lap.notes[0]) == ((), True)
    phone.hardware.heeds_fixed_performance = True
    phone.cues[2] = lambda: setattr(phone, "battery_percent", 1)  # So that the next lap waits.
    with driver.reserve(CLAIM) as reserved:
        lap = next(reserved.laps([workload] * 2))
        assert (lap.marks, lap.notes, lap.before.clocks_khz["policy4"]) == ((), (), 2_803_200)
        assert (phone.runs[1].changes, phone.changes()) == ({"fixed performance": "on"}, {})
    phone.battery_percent = 80
    phone.hardware.properties["ro.build.version.sdk"] = "29"
    assert "no fixed performance mode" in run_laps(driver, workload)[0].marks[0]


def test_more_threads_than_big_cores_are_not_pinned(bench, home, tmp_path):
    phone = bench.add()
    [lap] = run_laps(a_driver(home), a_workload(tmp_path, threads=6))
    assert phone.runs[0].cores == ""
    assert "not pinned" in lap.notes[0]


def test_a_language_model_gives_its_rates(bench, home, tmp_path):
    phone = bench.add()
    [lap] = run_laps(a_driver(home), a_workload(tmp_path, language=True))
    assert lap.values["decode_tokens_per_s"] == pytest.approx(65, rel=0.05)
    assert lap.values["prefill_tokens_per_s"] == pytest.approx(260, rel=0.05)
    assert (phone.runs[0].flags["temperature"], lap.notes) == ("0", ())


def test_timings_are_read_from_logcat_and_only_this_laps(bench, home, tmp_path):
    phone = bench.add()
    phone.cues[2] = lambda: setattr(phone, "slowdown", 2)
    laps = run_laps(a_driver(home), a_workload(tmp_path, logs_to="logcat"), 3)
    assert [len(lap.samples_ms) for lap in laps] == [50, 50, 50]
    assert min(laps[2].samples_ms) > 1.8 * max(laps[0].samples_ms)


def test_a_build_that_logs_a_sum_gives_one_sample_and_says_so(bench, home, tmp_path):
    bench.add()
    [lap] = run_laps(a_driver(home), a_workload(tmp_path, only_sum=True))
    assert len(lap.samples_ms) == 1
    assert "only the sum" in lap.notes[0]


def test_a_build_that_logs_nothing_is_refused_with_the_mend(bench, home, tmp_path):
    bench.add()
    with pytest.raises(ProgramError, match="-DEXECUTORCH_ENABLE_LOGGING=ON"):
        run_laps(a_driver(home), a_workload(tmp_path, logs_to="nowhere"))


def test_a_slipped_lock_and_a_drift_are_marked_and_the_next_lap_is_sound(bench, home, workload):
    bench.add(cues={1: "slip", 2: "drift", 3: "slip_bus"})
    slipped, drifted, bus, sound = run_laps(a_driver(home), workload, 4)
    assert bus.marks == ("off its clock: the memory clock soc:qcom,cpubw left 14236",)
    assert slipped.marks[0].startswith("off its clock: policy4")
    assert drifted.marks[0].startswith("drifting")
    assert sound.marks == ()


def test_throttling_at_status_0_is_marked_and_later_laps_start_cooler(bench, home, tmp_path):
    model = replace(MODELS["early_cap"], noise_c=0, tau_s=100, throttle_c=35.5, soak_share=0)
    phone = bench.add(model=model, speed=20, room_c=29.5)

    def ease_off():
        phone.set_room(20)
        phone.slowdown = 0.01

    phone.cues[1] = ease_off
    driver = a_driver(home, root=False, clocks="free", iterations=4000, max_drift=1000)
    first, second = run_laps(driver, a_workload(tmp_path), 2)
    assert [run.throttled for run in phone.runs] == [True, False]
    assert (first.after.thermal_status, second.marks) == (0, ())
    assert first.marks[0].startswith("throttled")
    assert second.before.skin_c < first.before.skin_c - 1.4
    assert (first.slot, second.slot) == (0, 1)


@pytest.mark.parametrize(("model", "note"), [("pixel3", None), ("battery_only", "no skin")])
def test_cooling_is_awaited_between_laps(bench, home, workload, model, note):
    phone = bench.add(model=MODELS[model])
    with a_driver(home, cooldown={"max_c": 33}).reserve(CLAIM) as reserved:
        list(reserved.laps([workload]))
        phone.heat(38)
        [lap] = reserved.laps([workload])
    assert (lap.before.skin_c or lap.before.battery_c) < 33.6
    assert note in lap.notes[0] if note else not lap.notes


def test_without_sensors_the_rest_is_timed_and_the_lap_says_so(bench, home, workload):
    bench.add(missing_services=("thermalservice", "battery"))
    first, second = run_laps(a_driver(home, cooldown={"blind_rest_s": 2}), workload, 2)
    assert (second.started_at - first.started_at).total_seconds() > 1
    assert "the rest was timed: 2 s" in second.notes[0]
    assert (second.before.skin_c, second.before.battery_percent, second.marks) == (None, None, ())
    assert second.before.cpu_c > 20


def test_real_arm_code_runs_alone_and_in_turns_and_is_pushed_once(
    bench, home, exported, native_build
):
    require("qemu-aarch64", "apt install qemu-user")
    phone, build = bench.add(cpu="cortex-a76"), native_build("aarch64")
    ours = Workload(
        program=exported("tiny"), build=build, runner="native", params={"threads": 1}, outputs=True
    )
    driver = a_driver(home, iterations=3, warmup=1, turns_s=0.05)
    [alone], pushes = run_laps(driver, ours), len(phone.pushes)
    with driver.reserve(CLAIM) as reserved:
        a, b = reserved.turns([ours, ours])
    assert (len(alone.samples_ms), len(decode(alone.outputs))) == (3, 1)
    assert (a.slot, b.slot, a.outputs, b.outputs) == (0, 1, alone.outputs, alone.outputs)
    assert (len(phone.pushes), phone.changes(), reserved.device.simulated) == (pushes, {}, True)


def test_a_stock_runner_takes_no_turns(bench, home, workload):
    bench.add()
    with a_driver(home).reserve(CLAIM) as reserved:
        assert reserved.turns([workload, workload]) is None
