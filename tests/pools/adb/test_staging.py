import os

import pytest

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.pools.shell.files import lap_files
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


def test_a_file_damaged_on_the_phone_is_a_fault_of_the_lab(bench, home, workload):
    phone, driver = bench.add(), a_driver(home)
    run_laps(driver, workload)
    on_phone(phone, workload).write_bytes(bytes(workload.program.bytes))
    with pytest.raises(DeviceError, match=r"model\.pte was damaged on the phone"):
        run_laps(driver, workload)
    assert run_laps(driver, workload)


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
        a_driver(home, stock_all=False).copy_ahead([workload])
        assert idle.pushes == []
        driver.copy_ahead([workload])
    assert [len(phone.pushes) for phone in (busy, idle, full)] == [0, 3, 0]
