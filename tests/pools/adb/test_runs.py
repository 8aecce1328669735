"""`coldlap run` on simulated phones, as a user runs it."""

import json
import re
import signal
from functools import partial

import pytest

from coldlap.store.results import iter_results
from tests.sim.phone import make_runtime
from tests.support.cli import coldlap, coldlap_here, eventually, start
from tests.support.phones import add_pool, quick
from tests.support.programs import require

TINY = ("run", "tiny", "--pool", "phones", "--laps", 3, "--json")


@pytest.fixture
def pool(lab, exported):
    exported("tiny")
    return partial(add_pool, lab)


def test_two_pixels_share_mv3_and_both_llamas_and_a_second_run_pushes_nothing(bench, lab, exported):
    phones = [bench.add(), bench.add(root="magisk")]
    make_runtime(lab / "runtimes/android")
    models = ["mv3", "llama-spinquant", "llama-qlora"]
    command = ["run", *models, "--pool", "google_pixel_3_private_rooted"]
    for model in models:
        exported(model)
    first = coldlap(*command, "--json")
    assert first.status == 0, first.err
    mv3, *llamas = results = first.json["results"]
    assert [(each["trusted"], each["clocks"]) for each in results] == [(True, "locked")] * 3
    assert {each["device"] for each in results} == {"SIM1", "SIM2"}
    assert mv3["metrics"]["latency_ms"]["low"] > 0
    assert all(each["metrics"]["decode_tokens_per_s"]["low"] > 0 for each in llamas)
    pushes = [list(phone.pushes) for phone in phones]
    assert coldlap_here(*command).status == 0
    assert [phone.pushes for phone in phones] == pushes
    assert [phone.changes() for phone in phones] == [{}, {}]


def unplug(_bench, phone):
    phone.unplug()


def drain(_bench, phone):
    phone.battery_percent, phone.charging = 3, False


def overheat(_bench, phone):
    phone.set_room(45)
    phone.heat(38)


def stop_the_server(bench, _phone):
    bench.stop_server()


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (unplug, "connection to the phone was lost"),
        (drain, "battery is at 3 %"),
        (overheat, "did not cool within 1 s"),
        (stop_the_server, "No adb server answers"),
    ],
)
def test_a_mishap_in_a_lap_ends_with_its_reason_and_the_laps_so_far(
    bench, pool, home, mishap, reason
):
    phone = bench.add()
    phone.cues[2] = partial(mishap, bench, phone)
    pool(cooldown={"max_wait_s": 1}, wait_timeout_s=1)
    done = coldlap_here(*TINY)
    [stored] = iter_results(home.db)
    assert (done.status, stored.status, stored.fault) == (1, "failed", "lab")
    assert reason in " ".join(done.json["results"][0]["reasons"])
    assert len(stored.laps[0].samples_ms) == 50
    eventually(lambda: not phone.processes())
    assert phone.changes() == {}


@pytest.mark.parametrize(
    ("phone", "reason"),
    [({"authorised": False}, "allow USB debugging"), ({"capacity_bytes": 1000}, "phone is full")],
)
def test_a_phone_that_cannot_be_used_ends_with_its_reason(bench, pool, phone, reason):
    phone = bench.add(**phone)
    pool()
    done = coldlap_here(*TINY)
    assert done.status == 1
    assert reason in " ".join(done.json["results"][0]["reasons"])
    assert (phone.changes(), phone.started_runs) == ({}, 0)


def test_a_job_outlives_a_restart_of_the_adb_server(bench, pool):
    phone = bench.add()
    phone.cues[2] = bench.restart_server
    pool(absent_timeout_s=60)
    done = coldlap(*TINY)
    [result] = done.json["results"]
    assert (result["trusted"], len(result["laps"])) == (True, 4)
    assert "adb server" in done.err
    assert phone.changes() == {}


def test_a_job_moves_from_an_unplugged_phone_to_another(bench, pool):
    cool, _ = bench.add(room_c=15), bench.add()
    cool.cues[2] = cool.unplug
    pool()
    [result] = coldlap_here(*TINY).json["results"]
    assert (result["device"], result["trusted"]) == ("SIM2", True)
    assert [bool(lap["marks"]) for lap in result["laps"]] == [True, False, False, False]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_phone_is_restored_when_the_host_stops(bench, pool, tmp_path, how):
    phone = bench.add(cues={2: "hang"})
    pool()
    host = start(*TINY, log=tmp_path / "log")
    try:
        eventually(lambda: len(phone.runs) == 2, explain=(tmp_path / "log").read_text)
        assert phone.changes()
        host.send_signal(how)
        assert host.wait(120) == (130 if how == signal.SIGINT else -how)
    finally:
        host.kill()
    eventually(lambda: not phone.processes())
    assert phone.changes() == {}


def test_a_phone_that_computes_wrongly_fails_for_its_output(bench, lab, exported, native_build):
    require("qemu-aarch64", "apt install qemu-user")
    exported("tiny"), native_build("aarch64")
    phone = bench.add(cpu="cortex-a76")
    (lab / "devices/phones.yaml").write_text(json.dumps(quick(iterations=2, warmup=1)))
    [right] = coldlap_here(*TINY).json["results"]
    assert (right["runner"], right["trusted"]) == ("native", True)
    assert right["output"]["sqnr_db"] > 60
    phone.miscomputes = True
    [wrong] = coldlap_here(*TINY).json["results"]
    assert wrong["status"] == "failed"
    assert re.search(r"[Oo]utput 0.* 0\.0 dB", wrong["reasons"][0])
