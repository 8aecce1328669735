import os
from types import SimpleNamespace

import pytest

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.inputs import OutputCheck
from coldlap.measure import loop
from coldlap.measure.strategies import Batch
from coldlap.pools.shell import staging
from coldlap.pools.shell.batch import files_for, lap_files
from coldlap.system.files import sha256_of
from tests.support.phones import CLAIM, a_driver, a_workload, run_laps


def on_phone(phone, workload):
    return phone.storage / "data/local/tmp/coldlap" / lap_files(workload).program.path


def test_a_large_file_and_the_libraries_arrive_whole_and_once(bench, home, tmp_path):
    phone, workload = bench.add(), a_workload(tmp_path, size=20_000_000)
    (workload.build.path / "libc++_shared.so").write_text("code")
    for _ in range(2):
        run_laps(a_driver(home), workload)
    names = [path.rpartition("/")[2].removesuffix(".part") for path in phone.pushes]
    assert names == ["lap.sh", "executor_runner", "libc++_shared.so", "model.pte"]
    assert phone.runs[0].cores == "f0"


def test_a_file_that_arrives_damaged_is_pushed_again(bench, home, workload):
    phone = bench.add(damaged_pushes=1)
    run_laps(a_driver(home), workload)
    assert phone.pushes[0] == phone.pushes[1]


def flip_last_bit(path):
    """Leaves its size and its date as they were."""
    content, before = path.read_bytes(), path.stat()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("always_hashed_bytes", [2**24, 0], ids=["small", "large"])
def test_files_damaged_on_the_phone_are_replaced_before_a_lap(
    bench, home, workload, monkeypatch, always_hashed_bytes
):
    monkeypatch.setattr(staging, "_ALWAYS_HASHED_BYTES", always_hashed_bytes)
    (workload.build.path / "libc++_shared.so").write_text("code")
    phone, driver = bench.add(), a_driver(home)
    run_laps(driver, workload)
    folder = phone.storage / "data/local/tmp/coldlap"
    whole = {folder / file.path: file.sha256 for file in files_for("android", workload)}
    for path in whole:
        flip_last_bit(path)
    assert run_laps(driver, workload)
    assert {path: sha256_of(path) for path in whole} == whole


def test_a_large_file_that_nothing_wrote_to_is_hashed_once_a_day(
    bench, home, workload, monkeypatch
):
    monkeypatch.setattr(staging, "_ALWAYS_HASHED_BYTES", 0)
    monkeypatch.setattr(staging, "time", SimpleNamespace(time=lambda: 0))
    phone, files = bench.add(), files_for("android", workload)
    with a_driver(home).reserve(CLAIM) as reserved:
        reserved._staging.stage(files)
        # From here on, whatever is hashed counts as damaged.
        monkeypatch.setattr(staging, "_hash_check", lambda *_: "false")
        reserved._staging.stage(files)
        assert len(phone.pushes) == len(files)
        monkeypatch.setattr(staging, "time", SimpleNamespace(time=lambda: 86_400))
        assert reserved._staging.remove_damaged(files, trust_seals=True) == files


def test_a_wrong_output_from_a_damaged_file_is_tried_again(bench, home, workload, monkeypatch):
    def check_outputs(*_):
        if measurement.earlier_errors:
            return OutputCheck(sqnr_db=200)
        flip_last_bit(on_phone(phone, workload))
        raise ProgramError("Output 0 is wrong.")

    monkeypatch.setattr(loop, "check_outputs", check_outputs)
    phone = bench.add()
    measurement = loop.Measurement(home, a_driver(home).pool, CLAIM, [workload])
    measurement.run(lambda batches, _: None if batches else Batch([[0]]))
    assert measurement.earlier_errors == [
        "model.pte was damaged on the phone, and will be pushed again."
    ]
    assert sha256_of(on_phone(phone, workload)) == workload.program.sha256


def test_the_file_unused_for_longest_makes_room(bench, home, tmp_path):
    phone, driver = bench.add(capacity_bytes=2_700_000), a_driver(home)
    old, recent, new = (a_workload(tmp_path, size=1_000_000 + extra) for extra in range(3))
    run_laps(driver, old)
    run_laps(driver, recent)
    os.utime(on_phone(phone, old), (1, 1))
    run_laps(driver, new)
    assert [on_phone(phone, each).exists() for each in (old, recent, new)] == [False, True, True]
    with pytest.raises(DeviceError, match="The phone is full"):
        run_laps(driver, a_workload(tmp_path, size=3_000_000))
    assert on_phone(phone, recent).exists()


def test_a_runtime_without_the_runner_names_it(bench, home, workload):
    bench.add()
    (workload.build.path / "executor_runner").unlink()
    with pytest.raises(ProgramError, match="has no file named executor_runner"):
        run_laps(a_driver(home), workload)


def test_idle_phones_with_room_get_the_files_after_a_run(bench, home, workload):
    busy, idle, full = bench.add(room_c=15), bench.add(), bench.add(capacity_bytes=50_000)
    driver = a_driver(home)
    with driver.reserve(CLAIM):
        a_driver(home, copy_ahead=False).copy_ahead([workload])
        assert idle.pushes == []
        driver.copy_ahead([workload])
    assert [len(phone.pushes) for phone in (busy, idle, full)] == [0, 3, 0]
