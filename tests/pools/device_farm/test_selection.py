import pytest
from pydantic import ValidationError

from coldlap.core.errors import DeviceError, InputError, WaitExpiredError
from coldlap.core.lease import Claim
from coldlap.store import leases
from tests.sim.farm.catalog import arn

ANDROID = {"platform": "android"}
PRIVATE = ANDROID | {"fleet": "private"}


def reserved_device(driver):
    with driver.reserve(Claim(holder="test")) as reserved:
        return reserved.device


@pytest.mark.parametrize(
    ("select", "os"),
    [
        ({"model": "google pixel 8"}, "Android 15"),
        ({"model": "Google Pixel 8", "os": 14}, "Android 14"),
        ({"pool": "pixels"}, "Android 15"),
        ({"pool": arn("devicepool", "androids"), "model": "Google Pixel 3"}, "Android 12"),
        ({"pool": "Top Devices"}, "Android 14"),
    ],
)
def test_a_public_selection_is_the_physical_phone_with_the_newest_os(driver_of, select, os):
    assert reserved_device(driver_of(**ANDROID, select=select)).os == os


def test_a_phone_in_service_goes_before_a_newer_one_that_is_not(farm, driver_of, caplog):
    farm.phones[2]["availability"] = "TEMPORARY_NOT_AVAILABLE"
    farm.phones.append(farm.phones[1] | {"arn": arn("device", "Z"), "availability": "BUSY"})
    [row] = driver_of(**ANDROID, select={"model": "Google Pixel 8"}).devices()
    assert row.product == "Google Pixel 8, Android 14"
    assert row.reason == "any public unit; highly available"
    assert "set select.os" in caplog.text


@pytest.mark.parametrize(
    ("select", "units"),
    [
        ({"model": "Google Pixel 3"}, ["FARM3A", "FARM3B"]),
        ({"instance": arn("deviceinstance", "FARM3B")}, ["FARM3B"]),
        ({"label": "right"}, ["FARM3B"]),
        ({"pool": "second"}, ["FARM3B"]),
        ({"pool": "labelled"}, ["FARM3A"]),
    ],
)
def test_private_units_are_chosen_by_model_arn_label_or_device_pool(driver_of, select, units):
    assert [row.id for row in driver_of(**PRIVATE, select=select).devices()] == units


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"select": {"model": "iPhone 51"}}, "Did you mean 'Apple iPhone 15'"),
        ({"select": {"model": "iPhone 15", "os": "1"}}, "no public ios phone with .* os '1'"),
        (ANDROID | {"select": {"pool": "androids"}}, "different models: Google Pixel 3, Google"),
        ({"select": {"pool": "pixel"}}, "no Device Farm device pool 'pixel'. Did you mean"),
        ({"project": "benchmark"}, "Did you mean 'benchmarks'"),
        ({"profile": "absent"}, "AWS access is not set up"),
    ],
)
def test_a_pool_that_names_nothing_usable_lacks_it_and_says_what_to_do(driver_of, changes, reason):
    driver = driver_of(**changes)
    with pytest.raises(InputError, match=reason) as raised:
        reserved_device(driver)
    assert driver.missing_setup() == [str(raised.value)]


def test_a_pool_with_no_project_makes_no_call(farm, driver_of, monkeypatch):
    monkeypatch.delenv("COLDLAP_FARM_PROJECT")
    driver = driver_of()
    assert "COLDLAP_FARM_PROJECT" in driver.missing_setup()[0]
    assert (driver.devices(), driver.inventory(), farm.calls) == ([], [], [])


def test_an_outage_does_not_pause_a_schedule(farm, driver_of):
    farm.fail("ListProjects", *["broken"] * 9)
    assert driver_of().missing_setup() == []


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"select": {"os": "18"}}, "give a pool, a model"),
        ({"select": {"label": "left"}}, "need 'fleet: private'"),
        (ANDROID | {"root": True}, "need 'fleet: private'"),
        ({"clocks": "fixed"}, "clocks has no meaning on an iPhone"),
        ({"cooldown": {"above_idle_c": 2}}, "use max_c"),
        (ANDROID | {"test_type": "APPIUM_NODE"}, "APPIUM_WEB_"),
    ],
)
def test_settings_that_could_not_be_kept_are_refused(driver_of, changes, reason):
    with pytest.raises(ValidationError, match=reason):
        driver_of(**changes)


def test_a_device_pool_of_many_phones_is_paid_for_on_one(farm, measure):
    farm.device_pools[1]["rules"][0]["value"] = '"IOS"'
    measure(1, select={"pool": "androids", "os": "17"})
    assert [job["device"]["model"] for job in farm.runs[0].jobs] == ["iPhone 15 Plus"]


def test_private_units_are_leased_and_rest_between_runs(farm, driver_of, home):
    driver = driver_of(
        **PRIVATE,
        select={"model": "Google Pixel 3"},
        cooldown={"min_rest_s": 600},
        wait_timeout_s=0.1,
    )
    with driver.reserve(Claim(holder="first")) as first:
        assert list(leases.active(home.db)) == [first.device.id] == ["FARM3A"]
        assert [(row.state, row.holder) for row in driver.devices()] == [
            ("leased", "first"),
            ("ready", None),
        ]
    farm.units[1]["status"] = "A_STATUS_OF_NEXT_YEAR"
    farm.beyond_the_model.add("A_STATUS_OF_NEXT_YEAR")
    assert [row.state for row in driver.devices()] == ["cooling", "unavailable"]
    with pytest.raises(WaitExpiredError, match="rests"):
        reserved_device(driver)
    farm.units[1]["status"] = "AVAILABLE"
    device = reserved_device(driver)
    assert (device.id, device.arn) == ("FARM3B", arn("deviceinstance", "FARM3B"))


def test_a_pool_that_has_public_results_cannot_become_private(measure):
    measure(1)
    with pytest.raises(InputError, match="never share a series"):
        measure(1, job="next", fleet="private")


def test_the_inventory_shows_what_a_pools_file_can_name(driver_of):
    offers = {(each.kind, each.id): each for each in driver_of(**ANDROID).inventory()}
    assert (
        offers["private unit", arn("deviceinstance", "FARM3B")].detail
        == "Android 12, available, label right"
    )
    assert offers["public model", arn("device", "S24")].name == "Samsung Galaxy S24"
    assert {("project", arn("project")), ("device pool", arn("devicepool", "labelled"))} < set(
        offers
    )


def test_laps_from_another_phone_than_was_asked_for_are_refused(farm, measure):
    def swap_the_phone(files):
        farm.runs[0].jobs[0]["device"] = farm.phones[0]
        return files

    farm.edit_artifacts = swap_the_phone
    with pytest.raises(DeviceError, match=r"on \S+S24, not \S+IPHONE15"):
        measure(1)
