import re

import pytest

from coldlap.core.errors import WaitExpiredError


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
