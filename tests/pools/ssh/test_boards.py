"""The real lap script and runner, behind a real sshd."""

import json
import platform
import signal
import sys
from contextlib import suppress

import psutil
import pytest
from pydantic import ValidationError

from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.job import Workload
from coldlap.pools.ssh.driver import PoolDriver
from coldlap.pools.ssh.settings import Settings
from coldlap.runners.values import decode
from coldlap.system.child import Child
from tests.sim.board import ZONE
from tests.support.cli import eventually
from tests.support.phones import CLAIM, run_laps
from tests.support.programs import require

QUICK = {"name": "boards", "lap_s": 0, "turns_s": 0.05, "absent_timeout_s": 0, "keep_free_mb": 0}
LOCKED = {"root": True, "clocks": "locked"}
ENDLESS = LOCKED | {"iterations": 10**7, "warmup": 10**7}


@pytest.fixture
def workload(exported, native_build):
    build = native_build(platform.machine())
    return Workload(program=exported("tiny"), build=build, params={"threads": 1}, runner="native")


@pytest.fixture
def driver_of(sshd, home):
    return lambda **changes: PoolDriver(Settings(**sshd.pool(**QUICK | changes)), home)


def runs_a_lap(board):
    with suppress(psutil.Error):
        return any("--program" in each.cmdline()[4:5] for each in board.processes())


@pytest.mark.parametrize("shell", ["dash", "bash", "busybox"])
def test_laps_run_alone_and_in_turns_with_locked_clocks(sshd, driver_of, workload, shell):
    require(shell, f"apt install {shell}")
    board, sides = sshd.add(shell=shell), [workload, workload.but(outputs=True, profile=True)]
    with driver_of(**LOCKED).reserve(CLAIM) as reserved:
        [alone] = reserved.laps([workload])
        a, b = reserved.turns(sides)
    assert (len(alone.samples_ms), alone.outputs, alone.marks) == (10, None, ())
    assert (alone.before.cpu_c, alone.before.battery_percent) == (45.1, None)
    assert alone.after.clocks_khz == b.after.clocks_khz == {"policy0": 1_000_000}
    assert (a.slot, b.slot, len(a.queued_ms)) == (0, 1, len(a.samples_ms))
    assert len(decode(b.outputs)) == 1
    assert b"ED00" in b.etdump[:16]
    device = reserved.device
    assert (device.id, device.product, device.os) == (
        "board",
        "Simulated Board",
        "Simulated Linux 12",
    )
    assert (device.simulated, device.fingerprint["root"]) == (True, "sudo -n sh -c")
    assert board.changes() == {}
    eventually(lambda: not board.processes())
    assert (board.home / ".cache/coldlap-laps").stat().st_mode & 0o777 == 0o700


def test_the_side_that_fails_in_turns_is_named_and_what_does_not_fit_takes_none(
    sshd, driver_of, workload
):
    board = sshd.add()
    with driver_of().reserve(CLAIM) as reserved:
        for slot in (0, 1):
            sides = [workload, workload]
            sides[slot] = workload.but(method="absent")
            with pytest.raises(ProgramError, match="absent") as raised:
                reserved.turns(sides)
            assert raised.value.slot == slot
    board.show("proc/meminfo", "MemAvailable: 60000 kB")
    with driver_of().reserve(CLAIM) as reserved:
        assert reserved.turns([workload, workload]) is None


def test_a_warm_board_cools_first_and_one_without_a_sensor_says_so(sshd, driver_of, workload):
    board, driver = sshd.add(), driver_of(cooldown={"poll_s": 0.05, "max_wait_s": 1})
    with driver.reserve(CLAIM) as reserved:
        board.show(f"{ZONE}/temp", 71000)
        with pytest.raises(DeviceError, match=r"board did not cool .* 71\.0 °C, above 65\.0 °C"):
            list(reserved.laps([workload]))
    assert driver.devices()[0].reason == "its cpu is at 71.0 °C, above 65.0 °C"
    board.show(f"{ZONE}/type", "wifi")
    [lap] = run_laps(driver, workload)
    assert (lap.before.cpu_c, lap.notes[0][:23]) == (None, "No sensor could be read")


_HOST = """
import json, sys
from coldlap.core.job import Workload
from coldlap.pools.ssh.driver import PoolDriver, Settings
from coldlap.store.home import Home
from tests.support.phones import run_laps
pool, workload = Settings(**json.loads(sys.argv[1])), Workload.model_validate_json(sys.argv[2])
run_laps(PoolDriver(pool, Home.open()), workload)
"""


@pytest.mark.parametrize("fault", ["killed host", "dropped connection", "stalled connection"])
def test_a_lost_host_leaves_nothing_running_or_changed(sshd, workload, fault, pytestconfig):
    board = sshd.add()
    pool = sshd.pool(**QUICK, **ENDLESS, call_timeout_s=3 if "stalled" in fault else 600)
    argv = [sys.executable, "-c", _HOST, json.dumps(pool), workload.model_dump_json()]
    with Child(argv, cwd=pytestconfig.rootpath) as host:
        eventually(lambda: runs_a_lap(board), explain=host.output)
        assert board.changes()
        clients = psutil.Process(host.process.pid).children()
        if fault == "killed host":
            host.process.kill()
        for connection in [] if fault == "killed host" else sshd.connections():
            connection.send_signal(signal.SIGKILL if "dropped" in fault else signal.SIGSTOP)
        eventually(lambda: not board.processes())
        assert board.changes() == {}
        if fault != "killed host":
            assert host.wait(120) == 1
            assert "The connection to the board was lost" in host.output()
        eventually(lambda: not any(map(is_alive, clients)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_each_board_that_cannot_be_used_says_why_and_holds_up_no_other(sshd, driver_of, tmp_path):
    good, _ = sshd.add("good"), sshd.add("plain", sudo=False)
    (tmp_path / "unknown").touch()
    sshd.name(good, "stranger", UserKnownHostsFile=tmp_path / "unknown")
    sshd.name(good, "keyless", PubkeyAuthentication="no")
    sshd.name(good, "again")
    driver = driver_of(hosts=["good", "again", "plain", "stranger", "keyless"], root=True)
    reasons = {each.id: each.reason for each in driver.devices()}
    assert (reasons.pop("good"), reasons.keys()) == (None, {"plain", "stranger", "keyless"})
    assert "sudo without a password" in reasons["plain"]
    assert "stranger` once, to check and accept its host key" in reasons["stranger"]
    assert "log in with a key" in reasons["keyless"]
    assert (tmp_path / "unknown").read_text() == ""
    assert [each.id for each in driver_of(name="other", hosts="again").devices()] == ["good"]


def test_the_boards_tell_their_architecture_which_must_be_one(sshd, driver_of):
    sshd.add("first")
    assert driver_of().architecture() == platform.machine()
    (uname := sshd.add("second").bin / "uname").write_text(
        '#!/bin/sh\n[ "$1" = -m ] && echo armv7l || echo Linux\n'
    )
    uname.chmod(0o755)
    with pytest.raises(InputError, match="second in the pool boards is armv7l"):
        driver_of().architecture()


@pytest.mark.parametrize(
    "wrong",
    [{"hosts": []}, {"hosts": ["-v"]}, {"hosts": ["a b"]}, {"folder": "a b"}, {"clocks": "fixed"}],
)
def test_a_wrong_setting_is_refused(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))):
        Settings(**{"name": "boards", "kind": "ssh", "hosts": ["pi"]} | wrong)


@pytest.mark.parametrize(
    ("before", "after", "mark"),
    [
        ("50000", "50000", None),
        ("50005", "50005", "voltage is low"),
        ("0", "50000", "voltage is low"),
    ],
)
def test_a_raspberry_pis_low_voltage_marks_the_lap(sshd, driver_of, workload, before, after, mark):
    board = sshd.add()
    (board.bin / "vcgencmd").write_text(
        f"#!/bin/sh\n[ -e ~/.cache/coldlap-laps/lap/0.status ] && echo throttled=0x{after} || "
        f"echo throttled=0x{before}\n"
    )
    (board.bin / "vcgencmd").chmod(0o755)
    (lap,) = run_laps(driver_of(max_drift=1000), workload)
    assert [mark in each for each in lap.marks] == [True] * bool(mark)
    assert (len(lap.check_ms), lap.queued_share is not None) == (1, True)
