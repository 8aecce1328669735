"""Phones that are slow for a reason that heat does not explain, under default settings."""

import json
import re
from statistics import median

import pytest

from coldlap.core.errors import InputError
from coldlap.measure.loop import Measurement
from coldlap.measure.strategies import Rounds
from tests.sim.phone import MODELS, make_own_runtime, make_runtime, tools
from tests.support.cli import coldlap
from tests.support.phones import CLAIM, a_driver, a_workload


@pytest.fixture
def run(lab, exported):
    """Measures on the pool `adb`, with the stand-in for a stock runner or for coldlap's own."""
    exported("tiny")

    def run(make=make_runtime, slowdown=1, **settings):
        make(lab / "runtimes/android", slowdown)
        pool = {"kind": "adb", "keep_free_mb": 0, "cooldown": {"poll_s": 0.1}} | settings
        (lab / "devices/adb.yaml").write_text(json.dumps(pool))
        (result,) = coldlap("run", "tiny", "--pool", "adb", "--laps", 2, "--json").json["results"]
        return result

    return run


def test_a_phone_whose_skin_sensor_is_stuck_waits_and_names_the_sensor(bench, run, monkeypatch):
    def stuck(phone, honest=tools._thermal):
        lines = (re.sub(r"[\d.]+, mType=3", "29.0, mType=3", line) for line in honest(phone))
        return [re.sub(r"Status: \d", "Status: 0", line) for line in lines]

    monkeypatch.setattr(tools, "_thermal", stuck)
    phone = bench.add(model=MODELS["silent"], speed=1, room_c=36)
    assert "skin sensor reads far less" in run(wait_timeout_s=0.5)["reasons"][0]
    assert phone.runs == []


@pytest.mark.parametrize(
    ("state", "value", "cause"),
    [("standing_cap", 0.7, "policy4 is held to 63 %"), ("battery_saver", True, "Battery Saver")],
)
def test_a_cap_that_stood_before_the_first_lap_is_named(bench, run, state, value, cause):
    setattr(bench.add(speed=500).hardware, state, value)
    result = run(lap_s=0)
    assert not result["trusted"]
    assert cause in " ".join(result["reasons"])
    assert result["laps"][0]["before"]["screen_on"] is False


def test_a_limiter_that_no_sensor_shows_is_found_by_the_fixed_workload(bench, run):
    phone = bench.add(speed=500)
    assert run(make_own_runtime)["trusted"]
    assert run(make_own_runtime, slowdown=1.5)["trusted"], "a slower runtime is not a slow device"
    phone.slowdown = 1.3
    result = run(make_own_runtime)
    assert not result["trusted"]
    assert re.search(r"took [23]\d% longer than usual .* a limiter", " ".join(result["reasons"]))


@pytest.mark.parametrize("make", [make_runtime, make_own_runtime])
def test_a_model_of_1_ms_is_timed_after_the_governor_has_raised_the_clock(bench, run, make):
    bench.add(speed=500)
    result = run(make, slowdown=0.25)
    steady_ms = 0.25 * (4 + 2 * result["metrics"]["size_mb"]["median"])
    assert [lap["marks"] for lap in result["laps"]] == [[], []]
    assert result["metrics"]["latency_ms"]["median"] == pytest.approx(steady_ms, rel=0.02)
    assert median(result["laps"][0]["warmup_ms"][:10]) > 2 * steady_ms


def test_both_sides_of_a_pair_get_one_cluster_whose_cores_are_online(bench, home, tmp_path):
    phone = bench.add(speed=500)
    files, cpu = phone.hardware.files, "sys/devices/system/cpu"
    for name, text in {"related_cpus": "8", "cpuinfo_max_freq": 3_000_000}.items():
        files.show(f"{cpu}/cpufreq/policy8/{name}", text)
    files.show(f"{cpu}/cpu5/online", 0)
    pool = a_driver(home, clocks="free", root=False).pool
    one, two = (a_workload(tmp_path, threads=count) for count in (1, 2))
    for sides in ([one], [one, two], [one, one]):
        Measurement(home, pool, CLAIM, sides).run(Rounds(1, len(sides), "", at_once=True))
    assert [run.cores for run in phone.runs] == ["1d0", "d0", "d0", "100", "100"]


@pytest.mark.parametrize(
    ("abi", "machine", "expected"),
    [("x86_64", None, "x86_64"), ("armeabi-v7a", "armv8l", "aarch64")],
)
def test_a_phone_gets_the_runner_of_its_kernel(bench, home, abi, machine, expected):
    bench.add(machine=machine).hardware.properties["ro.product.cpu.abi"] = abi
    assert a_driver(home).architecture() == expected


def test_a_32_bit_kernel_is_refused_before_anything_is_fetched(bench, home, lab, monkeypatch):
    bench.add().hardware.properties["ro.product.cpu.abi"] = "armeabi-v7a"
    with pytest.raises(InputError, match="armv7l, which is a 32-bit kernel"):
        a_driver(home).architecture()
    monkeypatch.setattr("coldlap.lab.runtimes.resolve_build", None)
    done = coldlap("run", "tiny", "--pool", "adb")
    assert (done.status, "32-bit kernel" in done.err) == (2, True)


def test_a_job_whose_phone_is_away_can_be_taken_up_again_when_it_returns(bench, run):
    phone = bench.add(speed=500)
    assert run(lap_s=0)["status"] == "measured"
    phone.unplug()
    away = run(lap_s=0, absent_timeout_s=0)
    assert (away["status"], away["retryable"]) == ("failed", True)
