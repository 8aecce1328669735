import signal

import pytest

from tests.support.cli import coldlap, eventually, start
from tests.support.phones import CLAIM, a_driver, add_pool


@pytest.fixture
def phones(bench, lab):
    add_pool(lab)
    return bench.add(), bench.add(room_c=40)


def test_devices_shows_each_units_state_and_one_bad_pool_hides_no_other(phones, lab):
    (lab / "devices/far.yaml").write_text("kind: adb\nserver: {host: 127.0.0.1, port: 9}\n")
    done = coldlap("devices", "--pool", "far,phones,host", "--json")
    ready, warm, host = done.json["devices"]
    assert [each["state"] for each in (ready, warm, host)] == ["ready", "cooling", "ready"]
    assert warm["conditions"]["skin_c"] == pytest.approx(43, abs=0.6)
    assert (done.status, list(done.json["problems"])) == (1, ["far"])


def test_watching_redraws_until_ctrl_c(phones, tmp_path):
    log = tmp_path / "log"
    watching = start("devices", "--pool", "phones", "--watch", log=log)
    try:
        eventually(lambda: "Google Pixel 3 (simulated)" in log.read_text(), explain=log.read_text)
        phones[0].battery_percent = 4
        eventually(lambda: "its battery is at 4 %" in log.read_text())
        watching.send_signal(signal.SIGINT)
        assert watching.wait(60) == 130
    finally:
        watching.kill()


def test_a_lease_by_hand_outlives_its_command_until_it_is_released(phones, home):
    lease = coldlap("reserve", "--pool", "phones", "--for", "2h", "--holder", "[me]", "--json").json
    assert lease["lease"]["expires_at"] - lease["lease"]["started_at"] == pytest.approx(7200)
    taken = a_driver(home).devices()[0]
    assert (taken.id, taken.state, taken.holder) == ("SIM1", "leased", "[me]")
    again = coldlap("reserve", "SIM1", "--pool", "phones", "--wait", "0s")
    assert (again.status, "SIM1 is held by [me]" in again.err) == (1, True)
    assert coldlap("release", "SIM1").status == 0
    assert a_driver(home).devices()[0].state == "ready"


def test_a_jobs_lease_is_released_only_by_force(phones, home):
    with a_driver(home).reserve(CLAIM):
        refused = coldlap("release", "SIM1")
        assert (refused.status, "--force" in refused.err) == (2, True)
        assert (
            coldlap("release", "SIM1", "--force", "--json").json["released"]["holder"] == "a test"
        )


def test_a_misspelt_device_is_wrong_input(phones):
    done = coldlap("reserve", "SIM11", "--pool", "phones")
    assert (done.status, "Did you mean 'SIM1'?" in done.err) == (2, True)
