import re

import pytest

from coldlap.core.errors import WaitExpiredError
from tests.sim.phone import make_runtime
from tests.sim.xcode.workloads import workload_of
from tests.support.phones import trial


def findings(driver):
    return {each.subject.split()[-1]: each for each in driver.checkup()}


def test_a_sound_account_is_checked_with_read_calls_only(farm, driver_of):
    found = findings(driver_of(fleet="private"))
    assert list(found) == ["credentials", "project", "pool", "quota", "budget", "runs"]
    assert {each.status for each in found.values()} == {"ok"}
    assert all(call.startswith(("Get", "List")) for call in farm.calls)


@pytest.mark.parametrize(
    ("environment", "topic", "advice"),
    [
        ({"AWS_ACCESS_KEY_ID": "mistyped"}, "credentials", "UnrecognizedClient.*aws sso login"),
        ({"AWS_ACCESS_KEY_ID": ""}, "credentials", "Unable to locate credentials"),
        ({"AWS_ACCESS_KEY_ID": "simulated_old"}, "credentials", "Renew the AWS credentials"),
        ({"COLDLAP_FARM_PROJECT": ""}, "project", "COLDLAP_FARM_PROJECT to one of: benchmarks"),
    ],
)
def test_the_check_stops_at_what_is_not_set_up(
    farm, driver_of, monkeypatch, environment, topic, advice
):
    farm.expired_keys.add("simulated_old")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    *_, last = findings(driver_of()).values()
    assert (last.subject, last.status) == (f"cloud {topic}", "problem")
    assert re.search(advice, last.detail)


@pytest.mark.parametrize(
    ("account", "changes", "topic", "status"),
    [
        ({}, {"select": {"model": "iPhone 99"}}, "pool", "problem"),
        ({}, {"unmetered": True}, "quota", "problem"),
        ({"unmeteredDevices": {"IOS": 1}}, {}, "quota", "warning"),
        ({"unmeteredDevices": {"IOS": 1}}, {"unmetered": True}, "quota", "ok"),
        ({"maxJobTimeoutMinutes": 60}, {}, "quota", "warning"),
        ({}, {"budget": {"minutes_per_day": 10}}, "budget", "warning"),
    ],
)
def test_the_pool_and_the_quota_are_held_against_the_account(
    farm, driver_of, account, changes, topic, status
):
    farm.account_settings |= account
    assert findings(driver_of(**changes))[topic].status == status


def test_a_missing_permission_is_named(driver_of, policy):
    policy["Statement"][0]["Action"].remove("devicefarm:ListDevices")
    assert re.search("ListDevices.*IAM policy", findings(driver_of())["pool"].detail)


def test_the_documented_policy_allows_nothing_that_goes_unused(farm, measure, driver_of, policy):
    farm.fail("ScheduleRun", "lost")
    measure(1, fleet="private")
    findings(driver_of(select={"pool": "pixels"}))
    farm.hold("PENDING_DEVICE")
    with pytest.raises(WaitExpiredError):
        measure(1, job="next", fleet="private", wait_timeout_s=0.1)
    allowed = {
        action.partition(":")[2] for each in policy["Statement"] for action in each["Action"]
    }
    assert allowed == set(farm.calls) - {"PUT", "GET"}


def outcomes(driver, workload):
    return {each.subject.removeprefix("cloud "): each.held for each in trial(driver, workload)}


def test_one_paid_run_settles_the_assumptions_about_an_iphone(
    farm, driver_of, workload, monkeypatch
):
    monkeypatch.setattr("tests.sim.farm.run.SETUP_MINUTES", 0.1)  # Room for a slow machine.
    held = dict.fromkeys(["run", "bundles", "devicectl", "listing", "minutes", "billing"], True)
    assert outcomes(driver_of(fleet="private"), workload) == held | {"language models": None}
    assert len(farm.runs) == 1


def test_a_service_that_differs_from_the_assumptions_is_found_out(
    racks, driver_of, workload, monkeypatch
):
    racks.mac.set(signs_added_bundles=False)
    monkeypatch.setattr("tests.sim.farm.run.SETUP_MINUTES", 5)
    found = outcomes(driver_of(), workload)
    assert (found["run"], found["bundles"], found["minutes"]) == (True, False, False)


def test_an_android_run_that_is_refused_is_a_problem(farm, driver_of, home, tmp_path):
    farm.fail("ScheduleRun", "refused")
    driver = driver_of(platform="android", select={"model": "Google Pixel 8"})
    [found] = trial(driver, workload_of(home, make_runtime(tmp_path / "android"), threads=4))
    assert (found.held, found.status) == (False, "problem")
    assert "APPIUM_WEB_NODE" in found.assumption
