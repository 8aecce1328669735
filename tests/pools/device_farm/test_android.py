import zipfile

import pytest

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.job import Workload
from coldlap.runners.values import decode
from tests.sim.farm import catalog
from tests.sim.farm.racks import fit_out
from tests.sim.phone import make_runtime
from tests.sim.xcode.workloads import workload_of
from tests.support.cli import coldlap_here
from tests.support.labs import FEW_TOKENS
from tests.support.programs import require

PUBLIC = {"platform": "android", "select": {"model": "Google Pixel 8"}, "iterations": 5}
ROOTED = PUBLIC | {
    "fleet": "private",
    "select": {"label": "left"},
    "root": True,
    "clocks": "locked",
}


@pytest.fixture
def workload(bench, home, tmp_path):
    return workload_of(home, make_runtime(tmp_path / "android"), threads=4)


def test_a_public_pixel_runs_without_video_and_says_that_its_unit_is_unknown(farm, measure):
    laps = measure(**PUBLIC)
    assert [(lap.slot, len(lap.samples_ms), lap.marks) for lap in laps] == [(0, 5, ()), (1, 5, ())]
    assert all(lap.before.skin_c and "unit is unknown" in lap.notes[-1] for lap in laps)
    device = measure.device
    assert (device.id, device.private, device.simulated) == ("unknown", False, True)
    assert (device.product, device.os, measure.lease) == ("Google Pixel 8", "Android 15", None)
    [run] = farm.runs
    assert run.request["executionConfiguration"]["videoCapture"] is False


@pytest.mark.parametrize("root", ["aosp", "adb"])
def test_a_private_pixel_locks_its_clocks_and_is_left_as_it_was(racks, measure, root):
    phone = racks.android("FARM3A", root=root)
    [lap] = measure(1, **ROOTED)
    assert (lap.marks, measure.device.id, measure.lease.device) == ((), "FARM3A", "FARM3A")
    assert lap.before.clocks_khz == lap.after.clocks_khz != {}
    assert measure.device.fingerprint["root"] != "not used"
    assert not phone.changes()
    assert not [path for path in phone.storage.rglob("*") if path.is_file()]


def test_a_phone_without_root_is_refused_and_not_measured_unlocked(racks, measure):
    phone = racks.android("FARM3A", root=None)
    with pytest.raises(DeviceError, match="grants no root"):
        measure(**ROOTED)
    assert phone.runs == []


def test_a_lap_that_left_its_clock_is_run_again_within_the_same_paid_run(farm, racks, measure):
    racks.android("FARM3A", cues={1: "slip"})
    laps = measure(1, **ROOTED)
    assert [bool(lap.marks) for lap in laps] == [True, False]
    assert len(farm.runs) == 1


def test_a_lap_that_only_the_reader_marks_is_run_again_in_another_run(farm, racks, measure):
    racks.android("PUBLIC", root=None, cues={1: "drift"})
    laps = measure(**PUBLIC | {"iterations": 20})
    assert [(lap.slot, bool(lap.marks)) for lap in laps] == [(0, True), (1, False), (0, False)]
    assert "more than one unit" in laps[-1].notes[-1]


def test_half_of_a_pair_is_not_run_again_on_another_public_unit(farm, racks, measure, workload):
    racks.android("PUBLIC", root=None, cues={1: "drift"})
    laps = measure([workload, workload.but(params={"threads": 2})], **PUBLIC | {"iterations": 20})
    assert ([bool(lap.marks) for lap in laps], len(farm.runs)) == ([True, False], 1)


def test_marked_laps_stand_when_the_cap_allows_no_other_run(farm, racks, measure):
    racks.android("PUBLIC", root=None, cues={1: "drift"})
    [lap] = measure(1, **PUBLIC | {"iterations": 20}, budget={"minutes_per_run": 8})
    assert lap.marks
    assert len(farm.runs) == 1


def test_a_crash_of_the_runner_ends_the_run_and_is_the_programs_fault(farm, racks, measure):
    phone = racks.android("PUBLIC", root=None, cues={2: "abort"})
    with pytest.raises(ProgramError, match="SIGABRT"):
        measure(4, **PUBLIC)
    assert (len(measure.laps), phone.started_runs, len(farm.runs)) == (1, 2, 1)


def test_a_program_that_arrives_damaged_is_not_run(measure, workload):
    workload.program.path.write_bytes(b"damaged")
    with pytest.raises(DeviceError, match=r"model\.pte did not reach the phone whole"):
        measure(**PUBLIC)


def test_two_runtimes_alternate_in_one_run_whose_package_holds_the_program_once(
    farm, measure, workload, home, tmp_path
):
    slower = workload_of(home, make_runtime(tmp_path / "slower", slowdown=2), threads=4)
    laps = measure([workload, slower], **PUBLIC)
    assert laps[1].figures["latency_ms"] > 1.5 * laps[0].figures["latency_ms"]
    [run] = farm.runs
    with zipfile.ZipFile(farm.upload_files[run.request["test"]["testPackageArn"]]) as package:
        assert package.namelist().count(f"files/{workload.program.sha256}") == 1


def test_the_test_host_suits_android_8(farm, measure):
    farm.phones.append(catalog.phone("OLD", "Google", "Google Pixel 2", "8.1.0"))
    assert len(measure(1, **PUBLIC | {"select": {"model": "Google Pixel 2"}})) == 1


def test_an_apk_and_another_test_type_can_be_chosen(farm, measure, tmp_path):
    with zipfile.ZipFile(apk := tmp_path / "any.apk", "w") as archive:
        archive.writestr("classes.dex", "")
    (extras := tmp_path / "extras").mkdir()
    (extras / "requirements.txt").write_text("pytest\n")
    measure(1, **PUBLIC, apk=apk, test_type="APPIUM_PYTHON", package_files=extras)
    request = farm.runs[0].request
    assert farm.upload_files[request["appArn"]].read_bytes() == apk.read_bytes()
    with zipfile.ZipFile(farm.upload_files[request["test"]["testPackageArn"]]) as package:
        assert "requirements.txt" in package.namelist()


def test_real_arm_code_runs_and_its_outputs_and_trace_come_back(
    racks, measure, exported, native_build
):
    require("qemu-aarch64", "apt install qemu-user")
    racks.cpu, build = "cortex-a76", native_build("aarch64")
    ours = Workload(program=exported("tiny"), build=build, runner="native", params={"threads": 1})
    [lap] = measure(
        [ours.but(outputs=True, profile=True)], **PUBLIC, warmup=1, lap_s=0, max_drift=1e9
    )
    assert (len(lap.samples_ms), len(decode(lap.outputs))) == (5, 1)
    assert b"ED00" in lap.etdump[:16]


def test_both_llamas_run_with_no_build_and_agree_with_the_host(
    farm, bench, racks, lab, exported, native_build
):
    racks.cpu = "cortex-a76"
    native_build("aarch64"), exported("llama-spinquant"), exported("llama-qlora")
    fit_out(lab, racks.cpu)
    pool = ("--pool", "google_pixel_3_farm_private_rooted", "--laps", 1)
    ran = coldlap_here("run", "llama-spinquant,llama-qlora", *pool, *FEW_TOKENS, "--json")
    assert [each["output"]["sqnr_db"] > 60 for each in ran.json["results"]] == [True, True]
