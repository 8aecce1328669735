import fcntl
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from coldlap.core.errors import DeviceError, LeaseLostError, ProgramError
from coldlap.pools.shell.batch import Batch, run_command, settings_text, stop_command
from coldlap.store import devices, leases
from tests.support.cli import eventually
from tests.support.phones import CLAIM, a_driver, run_laps


def health_of(home, phone):
    with home.db.read() as connection:
        return devices.history(connection, phone.serial).health


@pytest.mark.parametrize(
    ("cue", "reason"),
    [
        ("abort", "crashed with SIGABRT: Missing operator"),
        ("low_memory", "killed, as the low-memory killer was at work"),
        ("bus_error", "crashed with SIGBUS"),
        ("hang", "did not end within 3 s"),
    ],
)
def test_a_fault_of_the_program_is_not_held_against_the_phone(bench, home, workload, cue, reason):
    phone = bench.add(cues={1: cue})
    with pytest.raises(ProgramError, match=reason):
        run_laps(a_driver(home, lap_timeout_s=3 if cue == "hang" else 60), workload, 2)
    assert (phone.changes(), health_of(home, phone).failures, phone.started_runs) == ({}, 0, 1)
    eventually(lambda: not phone.processes())


def test_a_batch_that_is_left_unread_is_stopped_with_the_lease(bench, home, workload):
    phone = bench.add(cues={2: "hang"})
    with a_driver(home).reserve(CLAIM) as reserved:
        laps = reserved.laps([workload] * 2)
        next(laps)
        assert phone.changes()
    assert phone.changes() == {}
    eventually(lambda: not phone.processes())


def test_a_holder_whose_lease_has_ended_starts_no_lap(bench, home, workload):
    phone = bench.add()
    with a_driver(home).reserve(CLAIM) as reserved:
        leases.release(home.db, reserved.lease)
        with pytest.raises(LeaseLostError):
            list(reserved.laps([workload]))
    assert phone.started_runs == 0


def start_by_hand(bench, phone, driver, workload, token, deadline_s=600, runs=True):
    """Runs the script as a host would that then froze: nobody reads it, and nobody hangs up."""
    home = driver.pool.home
    text = settings_text(Batch(driver.pool, [workload]), token) + f"deadline_s={deadline_s}\n"
    (phone.storage / home.lstrip("/") / "frozen").write_text(text)
    (said := phone.storage / home.lstrip("/") / "said").touch()
    phone.cues[number := phone.started_runs + 1] = "hang"
    command = run_command(driver.pool, "frozen").removeprefix("exec ")
    bench.adb("shell", f"setsid sh -c '{command} >{home}/said 2>&1 &'")
    eventually(lambda: phone.started_runs == number if runs else "reading" in said.read_text())


def test_a_stop_ends_the_wait_for_cold_too_which_would_go_on_to_lock_the_clocks(
    bench, home, workload
):
    phone, driver = bench.add(), a_driver(home)
    run_laps(driver, workload)
    phone.battery_percent = 1
    start_by_hand(bench, phone, driver, workload, token=1, runs=False)
    bench.adb("shell", stop_command(driver.pool, 1))
    eventually(lambda: not phone.processes(), 30)
    assert phone.changes() == {}


def test_what_root_changed_is_not_forgotten_by_a_lease_without_root(bench, home, workload):
    phone, driver = bench.add(), a_driver(home)
    run_laps(driver, workload)
    start_by_hand(bench, phone, driver, workload, token=1)
    phone.root = None
    run_laps(a_driver(home, root=False, clocks="free"), workload)
    assert phone.changes()
    phone.root = "aosp"
    run_laps(driver, workload)
    assert phone.changes() == {}


def test_the_script_restores_the_phone_at_its_own_deadline(bench, home, workload):
    phone, driver = bench.add(), a_driver(home)
    run_laps(driver, workload)
    start_by_hand(bench, phone, driver, workload, token=1, deadline_s=8)
    eventually(lambda: not phone.processes())
    assert phone.runs[1].changes
    assert phone.changes() == {}


@pytest.mark.parametrize("orphan_lives", [True, False])
def test_a_new_lease_ends_an_orphan_and_restores_what_it_changed(
    bench, home, workload, orphan_lives
):
    phone, driver = bench.add(), a_driver(home)
    run_laps(driver, workload)
    start_by_hand(bench, phone, driver, workload, token=1)
    eventually(lambda: phone.runs[1:])
    orphans = phone.processes()
    for act in () if orphan_lives else ("suspend", "kill"):
        for process in orphans:
            with suppress(psutil.NoSuchProcess):
                getattr(process, act)()
    assert phone.changes()
    run_laps(a_driver(home, root=False, clocks="free"), workload)
    assert (phone.runs[-1].changes, phone.changes()) == ({}, {})
    eventually(lambda: not phone.processes())


def test_a_hang_up_while_the_script_takes_the_lock_leaves_the_phone_free(bench, home, workload):
    phone, driver = bench.add(), a_driver(home, lap_timeout_s=10)
    run_laps(driver, workload)
    folder = os.open(phone.storage / driver.pool.home.lstrip("/"), os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)

    def scripts_that_wait():
        with suppress(psutil.NoSuchProcess):
            waiting = [each.parent() for each in phone.processes() if "flock" in each.cmdline()]
            return [each for each in waiting if "run" in each.cmdline()]

    with ThreadPoolExecutor() as threads:
        laps = threads.submit(run_laps, driver, workload)
        eventually(scripts_that_wait)[0].send_signal(signal.SIGHUP)
        os.close(folder)
        assert isinstance(laps.exception(), DeviceError)
    eventually(lambda: not phone.processes(), 10)
    assert (phone.started_runs, phone.changes()) == (1, {})
    assert run_laps(driver, workload)


def test_the_laps_of_a_later_lease_are_not_disturbed(bench, home, workload):
    phone, driver = bench.add(), a_driver(home)
    run_laps(driver, workload)
    start_by_hand(bench, phone, driver, workload, token=99)
    with pytest.raises(DeviceError, match=r"a later lease \(99\)"):
        run_laps(driver, workload)
    assert phone.changes()


def test_a_phone_that_hangs_in_a_lap_is_given_up(bench, home, workload):
    phone, driver = bench.add(), a_driver(home)

    def hang():
        phone.awake.clear()
        # Only now, or a loaded machine would run into it earlier.
        driver.transport.server.timeout_s = reserved._shell.timeout_s = 1

    phone.cues[1] = hang
    with driver.reserve(CLAIM) as reserved:
        reserved.pool = driver.pool.but(lap_timeout_s=1, call_timeout_s=1)
        with pytest.raises(DeviceError, match="gave no answer"):
            list(reserved.laps([workload]))
    eventually(lambda: not phone.changes())


def test_a_hung_phone_holds_up_no_other(bench, home, workload):
    hung, sound = bench.add(), bench.add()
    hung.awake.clear()
    run_laps(a_driver(home, call_timeout_s=3600), workload)
    assert len(sound.runs) == 1


def test_a_phone_that_keeps_failing_is_set_aside_and_tried_again_later(bench, home, workload):
    phone = bench.add(damaged_pushes=4)
    driver = a_driver(home, health={"max_failures": 2, "set_aside_s": 1000})
    for state in ("ready", "set_aside"):
        with pytest.raises(DeviceError, match="damaged on the phone, twice"):
            run_laps(driver, workload)
        assert driver.devices()[0].state == state
    assert "after 2 failures in a row" in driver.devices()[0].reason
    with home.db.write() as connection:
        past = devices.history(connection, phone.serial)
        assert past.health.set_aside_until == pytest.approx(time.time() + 1000, abs=100)
        devices.save_history(
            connection, past.but(health=past.health.but(set_aside_until=time.time()))
        )
    run_laps(driver, workload)
    assert health_of(home, phone).failures == 0


def test_on_android_11_the_script_waits_for_its_laps_and_gives_their_status(bench, home, workload):
    phone, driver = bench.add(cues={2: "abort", 3: "hang"}), a_driver(home)
    phone.hardware.properties["ro.build.version.sdk"] = "30"
    run_laps(driver, workload)
    (settings,) = (phone.storage / driver.pool.home.lstrip("/")).glob("settings-*")
    command = run_command(driver.pool, settings.name)
    assert bench.adb("shell", command).returncode == 1
    lines = driver.transport.shell(phone.address).lines(command, 600)
    next(line for line in lines if line.startswith("began"))
    lines.close()
    eventually(lambda: not phone.processes())
    assert phone.changes() == {}
