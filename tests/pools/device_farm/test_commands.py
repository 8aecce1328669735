"""The shipped pools, as a user drives them."""

import re
import signal
from pathlib import Path

import pytest

from coldlap.store import farm as ledger
from tests.sim.farm.racks import fit_out
from tests.sim.xcode.mac import Mac, benchmark_build
from tests.support.cli import coldlap, coldlap_here, start

PIXEL, ROOTED = "google_pixel_8_public", "google_pixel_3_farm_private_rooted"
IPHONE, OWN_IPHONE, DESK = (f"apple_iphone_15_{end}" for end in ("public", "private", "desk"))


@pytest.fixture(autouse=True)
def _fitted(lab, farm):
    fit_out(lab)


@pytest.fixture
def held_run(farm, exported, tmp_path):
    """Starts `coldlap run`, and returns its process once Device Farm's run is under way."""
    exported("tiny")
    processes = []

    def held_run(pool):
        farm.hold("RUNNING")
        processes.append(start("run", "tiny", "--pool", pool, "--laps", 2, log=tmp_path / "log"))
        farm.wait_for(lambda: "GetRun" in farm.calls and farm.runs[0].status == "RUNNING", 600)
        return processes[0]

    yield held_run
    for process in processes:
        process.kill()
        process.wait()


def test_a_vision_model_and_a_llama_are_stored_and_uploaded_from_each_kind_of_phone(
    farm, bench, exported, tmp_path, monkeypatch
):
    exported("tiny")
    exported("llama-spinquant")
    (mac := Mac(tmp_path / "desk")).plug("DESK")
    monkeypatch.setenv("PATH", mac.path)
    pools = [PIXEL, ROOTED, IPHONE, DESK]
    ran = coldlap(
        "run", "tiny", "llama-spinquant", "--pool", ",".join(pools), "--laps", 2, "--json"
    )
    assert ran.status == 0, ran.out
    stored = coldlap_here("results", "--json").json["results"]
    assert [(each["status"], each["trusted"]) for each in stored] == [("measured", True)] * 8
    llamas = {each["pool"]: each for each in stored if each["model"] != "tiny"}
    assert [llamas[pool]["device"][:5] for pool in pools] == ["unkno", "FARM3", "unkno", "DESK"]
    assert "decode_tokens_per_s" in llamas[ROOTED]["metrics"]
    assert (
        "tokens_per_s" in llamas[IPHONE]["metrics"],
        llamas[IPHONE]["params"].get("threads"),
    ) == (True, None)
    minutes = sum(each["device_minutes"] or 0 for each in stored)
    assert minutes == pytest.approx(sum(run.minutes for run in farm.runs), abs=0.1)
    uploaded = "".join(Path(each["location"]).read_text() for each in ran.json["published"])
    assert all(pool in uploaded for pool in pools)
    assert "Signature" not in ran.out + ran.err + uploaded


@pytest.mark.parametrize("way", ["resume", "the same command"])
def test_a_flow_that_was_killed_attaches_to_its_run(farm, held_run, home, way):
    farm.fail("PUT", "broken", "dropped")
    farm.fail("CreateUpload", "throttled")
    farm.fail("ScheduleRun", "throttled", "lost")
    process = held_run(OWN_IPHONE)
    process.kill()
    process.wait()
    [booking] = ledger.abandoned(home.db, OWN_IPHONE)
    again = (
        ["--resume", booking.run]
        if way == "resume"
        else ["tiny", "--pool", OWN_IPHONE, "--laps", 2]
    )
    farm.calls.clear()
    process = start("run", *again, log=home.path / "log")
    farm.wait_for(lambda: farm.calls.count("GetRun") > 1, 600)
    farm.hold(None)
    assert process.wait(600) == 0, (home.path / "log").read_text()
    assert ([run.result for run in farm.runs], "ScheduleRun" in farm.calls) == (["PASSED"], False)


def test_two_iphone_runtimes_are_compared_in_one_run_even_across_a_crash(farm, lab, home, exported):
    exported("tiny")
    benchmark_build(lab / "slower", speed=0.8)
    (lab / "runtimes/slower.yaml").write_text("folder: slower")
    command = ["compare", "tiny@ios", "tiny@slower", "--pool", IPHONE, "--pairs", 6, "--json"]
    farm.hold("RUNNING")
    with start(*command, log=home.path / "log") as process:
        try:
            farm.wait_for(lambda: "GetRun" in farm.calls, 600)
        finally:
            process.kill()
    farm.hold(None)
    found = coldlap_here(*command).json
    assert (found["verdict"], len(found["pairs"]), len(farm.runs)) == ("slower", 6, 1)


@pytest.mark.parametrize("cancel", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_cancel_stops_the_run(farm, held_run, cancel):
    process = held_run(IPHONE)
    process.send_signal(cancel)
    assert process.wait(120) != 0
    assert [run.stopped for run in farm.runs] == [True]


def test_a_dry_run_tells_the_cost_and_spends_nothing(farm):
    said = coldlap_here("run", "tiny", "--pool", PIXEL, "--laps", 100, "--dry-run").out
    assert re.search(r"156 device minutes in 2 Device Farm runs, US\$26\.52", said)
    assert "does not fit" in said
    assert all(call.startswith("List") for call in farm.calls)


def test_doctor_and_devices_only_read(farm):
    checked = coldlap_here("doctor", "--pool", OWN_IPHONE, "--json")
    assert checked.status == 0, checked.out
    assert all(
        f"{OWN_IPHONE} {topic}" in checked.out
        for topic in ("credentials", "project", "pool", "quota")
    )
    listed = coldlap_here("devices", "--pool", ROOTED, "--json").json
    assert [each["id"] for each in listed["devices"]] == ["FARM3A", "FARM3B"]
    assert {each["arn"] for each in farm.units[:2]} < {each["id"] for each in listed["account"]}
    assert all(call.startswith(("Get", "List")) for call in farm.calls)
