import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

from coldlap.core.errors import AbsentError
from coldlap.pools.adb.driver import read_listing
from coldlap.pools.shell import scan
from coldlap.store import devices, leases
from tests.sim.phone import MODELS
from tests.support.cli import eventually
from tests.support.phones import CLAIM, a_driver, run_laps


def states(driver):
    return {each.id: (each.state, each.reason) for each in driver.devices()}


def test_phones_are_chosen_by_serial_or_by_properties(bench, home):
    first, second = bench.add(), bench.add()
    second.hardware.properties["ro.product.model"] = "Pixel 8"
    for select, expected in [
        ({}, {"SIM1", "SIM2"}),
        ({"properties": {"ro.product.model": "Pixel 8", "ro.build.version.sdk": 31}}, {"SIM2"}),
        ({"serials": [first.address]}, {"SIM1"}),
        ({"serials": ["SIM2", "LOST"]}, {"SIM2", "LOST"}),
    ]:
        found = states(a_driver(home, select=select))
        assert found.keys() == expected
    assert found["LOST"] == ("unavailable", "it is not connected. Check its cable")


def test_one_phone_under_two_names_is_one_device(bench, home):
    bench.add("TWIN")
    bench.add("TWIN")
    driver = a_driver(home)
    assert (list(states(driver)), driver.capacity()) == (["TWIN"], 1)


def test_a_pool_that_asks_for_root_refuses_a_phone_without_it(bench, home, workload):
    phone = bench.add(root=None)
    with pytest.raises(AbsentError, match="SIM1: it grants no root"):
        run_laps(a_driver(home), workload)
    assert phone.pushes == []


def test_the_coolest_ready_phone_is_taken_and_left_in_peace(bench, home):
    _, cool, _ = (bench.add(room_c=room_c) for room_c in (25, 20, 40))
    driver = a_driver(home)
    with driver.reserve(CLAIM) as first:
        asked = len(cool.commands)
        with a_driver(home).reserve(CLAIM) as second:
            found = states(a_driver(home))
        assert len(cool.commands) == asked
    assert (first.device.id, second.device.id) == ("SIM2", "SIM1")
    assert [state for state, _ in found.values()] == ["leased", "leased", "cooling"]
    assert "address" not in driver.devices()[0].model_dump()
    assert not {"holder", "leasable"} & devices.sightings(home.db)[0].model_dump().keys()


def test_a_device_rests_between_leases(bench, home):
    bench.add()
    driver = a_driver(home, cooldown={"min_rest_s": 600})
    with driver.reserve(CLAIM):
        pass
    [state] = driver.devices()
    assert (state.state, state.reason) == ("cooling", "it rests 10 min after use")
    assert 500 < state.ready_in_s <= 600


def test_a_cooling_phone_shows_an_estimate_that_the_store_keeps(bench, home):
    model = replace(MODELS["pixel3"], noise_c=0)
    phone, driver = bench.add(model=model, speed=4), a_driver(home, cooldown={"max_c": 28})
    phone.heat(45)
    assert driver.devices()[0].ready_in_s is None
    eventually(
        lambda: driver.devices()[0].conditions.skin_c < 44 and driver.devices()[0].ready_in_s
    )
    [seen] = devices.sightings(home.db)
    assert (seen.state, seen.limit_c, seen.simulated) == ("cooling", 28, True)
    assert seen.ready_in_s > 0
    with home.db.read() as connection:
        assert devices.readings(connection, "SIM1")[-1].celsius == seen.conditions.skin_c
        assert devices.history(connection, "SIM1").curve


def test_a_limit_above_idle_waits_for_the_devices_own_level(bench, home):
    phone = bench.add(room_c=28, model=replace(MODELS["pixel3"], noise_c=0), speed=1)
    driver = a_driver(home, cooldown={"above_idle_c": 2, "settle_s": 1})
    assert states(driver)["SIM1"] == ("cooling", "coldlap is learning its temperature at rest")
    eventually(lambda: states(driver)["SIM1"][0] == "ready")
    phone.heat(35)
    assert "above 33.0 °C" in states(a_driver(home, cooldown={"above_idle_c": 2}))["SIM1"][1]


def test_a_phone_that_was_unplugged_stays_listed(bench, home):
    bench.add()
    driver = a_driver(home)
    driver.devices()
    bench.clear()
    assert states(driver) == {"SIM1": ("unavailable", "it is not connected. Check its cable")}


def test_the_pool_names_its_own_server_and_starts_none(bench, home, monkeypatch):
    bench.add()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(port))
        monkeypatch.setenv("ADBUTILS_ADB_PATH", "/absent/adb")
        assert f"No adb server answers at 127.0.0.1:{port}." in a_driver(home).missing_setup()[0]
        assert (
            a_driver(home, server={"host": "127.0.0.1", "port": bench.port}).missing_setup() == []
        )


def test_serials_and_states_may_hold_spaces():
    listing = read_listing(
        "List of devices attached\r\n"
        "adb-1 (2)._adb-tls-connect._tcp device product:x model:My_device transport_id:3\r\n"
        "8AAY0   no permissions (user in plugdev group); see [the guide] usb:1-2 transport_id:4\r\n"
        " ZX0042                device usb:2-1 transport_id:5\r\n"
    )
    assert [(each.address, each.connection_id) for each in listing] == [
        ("adb-1 (2)._adb-tls-connect._tcp", "3"),
        ("8AAY0", "4"),
        (" ZX0042", "5"),
    ]
    assert "udev" in listing[1].problem


def test_a_real_listing_is_read(shared):
    first, second = read_listing(
        (shared / "samples/android/devices-l-one-phone-twice.txt").read_text()
    )
    assert first.address == "192.0.2.113:39243"
    for each, transport in ((first, "82"), (second, "74")):
        assert (each.problem, each.connection_id) == (None, transport)


def test_claims_that_wait_together_do_not_each_ask_every_phone(bench, home, monkeypatch):
    monkeypatch.setattr(scan, "_STANDS_S", 600)
    phones = [bench.add() for _ in range(3)]
    with a_driver(home).reserve(CLAIM) as first, a_driver(home).reserve(CLAIM):
        assert looks_at(phones) == [1, 1, 1]
    used = next(phone for phone in phones if phone.serial == first.device.id)
    used.hardware.speed = 0.001
    used.heat(50)
    with a_driver(home).reserve(CLAIM) as one, a_driver(home).reserve(CLAIM) as other:
        assert used.serial not in (one.device.id, other.device.id)


def looks_at(phones):
    return [sum("conditions now" in each for each in phone.commands) for phone in phones]


def test_a_claim_has_only_a_few_old_statuses_renewed(bench, home, monkeypatch):
    monkeypatch.setattr(scan, "_STANDS_S", 0)
    monkeypatch.setattr(scan, "_ASKED_AGAIN", 1)
    phones = [bench.add() for _ in range(3)]
    a_driver(home).devices()
    with a_driver(home).reserve(CLAIM):
        assert sorted(looks_at(phones)) == [1, 1, 2]


def test_a_claim_that_waited_asks_only_the_freed_phone_that_falls_to_it(bench, home):
    phones = [bench.add() for _ in range(3)]

    def wait():
        with a_driver(home).reserve(CLAIM):
            return looks_at(phones)

    with ThreadPoolExecutor() as threads, ExitStack() as held:
        for _ in phones:
            held.enter_context(a_driver(home).reserve(CLAIM))
        waited = threads.submit(wait)
        eventually(lambda: any(each.reason for each in leases.waiting(home.db)))
        before = looks_at(phones)
        with home.db.write():  # So that all three are freed at one instant.
            for lease in leases.active(home.db).values():
                leases.release(home.db, lease)
        assert sum(waited.result()) == sum(before) + 1


def test_a_phone_without_sha256sum_is_too_old_and_its_cable_is_not_blamed(bench, home):
    (bench.add().bin / "sha256sum").unlink()
    reason = "it has no sha256sum. Use a phone with Android 8 or later"
    assert states(a_driver(home)) == {"SIM1": ("unavailable", reason)}
