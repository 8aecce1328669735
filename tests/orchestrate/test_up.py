"""One `coldlap up` with one simulated phone, which these tests use in turn."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from coldlap.core.comparison import Comparison
from coldlap.core.errors import DeviceError
from coldlap.experiments.compare import Compare
from coldlap.lab.lab import Lab
from coldlap.orchestrate import runs
from coldlap.orchestrate.maintenance import show_pauses
from coldlap.orchestrate.rest import server
from coldlap.orchestrate.trigger import follow
from coldlap.orchestrate.up import up as serve
from coldlap.output.results import cell
from coldlap.store import jobs, leases
from coldlap.store.answers import find_answer, measured_in
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.store.runs import url_of
from tests.orchestrate.serving import DEAD_PROXIES, Api, Machine, in_session, run_here, webhook
from tests.sim.phone import make_runtime
from tests.sim.phone.bench import Bench
from tests.support.cli import eventually
from tests.support.labs import edit, make_lab, stock
from tests.support.phones import add_pool
from tests.support.repository import slow_branch

DOCS = Path(__file__).parents[2] / "docs"
RELEASED = Path(__file__).parents[1] / "formats/0010/lab/flows"


@pytest.fixture(scope="module")
def up(tmp_path_factory, _exporting_home, _adb_server):
    folder = tmp_path_factory.mktemp("up")
    lab, home = make_lab(folder / "lab"), Home(folder / "home")
    add_pool(lab)
    (lab / "flows").mkdir(exist_ok=True)
    stock(_exporting_home, home, lab, "tiny")
    # No shipped schedule may fall due in the middle of a test.
    for file in (lab / "deployments").iterdir():
        if file.stem not in ("on_demand", "pixel_3"):
            file.unlink()
    edit(lab / "deployments/pixel_3.yaml", {"flow:": "paused: true\nflow:"})
    with Bench(folder / "bench") as bench, webhook() as (url, heard):
        phone = bench.add(speed=500)
        env = {"COLDLAP_LAB": str(lab), "COLDLAP_WEBHOOK_URL": url}
        machine = Machine(folder, bench.env | env | DEAD_PROXIES)
        with machine.serving("up", "--port", "0", "--pool", "host,phones"):
            machine.api = Api(machine.announced["api"])
            machine.lab, machine.db, machine.phone, machine.heard = lab, home.db, phone, heard
            machine.webhook, machine.home = url, home
            yield machine


def deploy(up, name, **settings):
    """Writes or, with no settings, removes a deployment, and runs `up` again."""
    file = up.lab / f"deployments/{name}.yaml"
    file.write_text(json.dumps(settings)) if settings else file.unlink()
    with up.as_here(), serve(Lab(up.lab), up.home) as updated:
        assert updated.serve is None


def fire(up, name):
    """Lets a paused schedule start a run. Left going, so short a period would swamp the machine."""

    def started():
        taken = ("PENDING", "RUNNING", "COMPLETED", "FAILED")
        return [run["id"] for run in up.api.runs(name) if run["state_type"] in taken]

    before = set(started())
    switch(up, name, "resume")
    try:
        return eventually(lambda: [run for run in started() if run not in before], 400)[0]
    finally:
        halt(up, name)


def halt(up, name):
    """Twice, since a round of Prefect's scheduler that is under way adds its runs after a pause."""
    switch(up, name, "pause")
    time.sleep(2)
    switch(up, name, "pause")


def switch(up, name, how):
    deployment = up.api.deployments()[name]
    path = f"/deployments/{deployment['id']}"
    schedule = f"{path}/schedules/{deployment['schedules'][0]['id']}"
    up.api.send("PATCH", schedule, {"active": how == "resume"}).raise_for_status()
    up.api.post(f"{path}/{how}_deployment")


@contextmanager
def no_runtime(up):
    text = (file := up.lab / "runtimes/android.yaml").read_text()
    file.write_text("folder: absent")
    try:
        yield
    finally:
        file.write_text(text)


def trigger(up, *arguments):
    return up.coldlap_here("trigger", "on_demand", "--model", "tiny", *arguments, "--json").json


def conduct(up, deployment, **parameters):
    """Runs a deployment in this process, and gives the run's id."""
    with up.as_here():
        return run_here(up.api.create(deployment, **parameters))


def hostile_text(up):
    return f"$(touch {up.lab}/x) `touch {up.lab}/x` '\"; <b>{{{{ 1+1 }}}}"[:200]


def under_way(up, run):
    eventually(
        lambda: any(jobs.laps_of(up.db, job.id) for job in jobs.unfinished(up.db, run=run)), 400
    )


def test_a_deployment_that_lacks_something_is_paused_and_says_what(up):
    pixel = up.api.deployments()["pixel_3"]
    edit(up.lab / "deployments/pixel_3.yaml", {"paused: true": "paused: false"})
    try:
        with no_runtime(up):
            assert up.coldlap_here("up").status == 0
    finally:
        edit(up.lab / "deployments/pixel_3.yaml", {"paused: false": "paused: true"})
    lacking = up.api.deployments()["pixel_3"]
    assert lacking["id"] == pixel["id"]
    assert lacking["paused"]
    assert "The runtime android has no files" in lacking["description"]
    assert [each["schedule"]["interval"] for each in lacking["schedules"]] == [7200]
    assert ("paused" in lacking["tags"], lacking["schedules"][0]["active"]) == (True, False)
    (listed,) = runs.list_schedules(up.home)
    assert (listed.schedule, listed.paused, listed.next_at) == ("every 2 h", True, None)
    assert "The runtime android has no files" in listed.why_paused


def test_a_schedule_that_was_going_is_not_paused_by_what_is_away_at_a_restart(up):
    yearly = {
        "schedule": {"cron": "0 0 29 2 *"},
        "parameters": {"models": ["tiny"], "pools": ["phones"]},
    }
    deploy(up, "yearly", **yearly)
    with no_runtime(up):
        deploy(up, "newer", **yearly)
    found = up.api.deployments()
    (up.lab / "deployments/newer.yaml").unlink()
    deploy(up, "yearly")
    assert (found["yearly"]["paused"], found["newer"]["paused"]) == (False, True)


def test_a_schedule_keeps_its_period_and_comes_to_look_paused_or_resumed_as_in_prefect(up):
    deploy(up, "rare", schedule={"every": "48h"}, parameters={"models": ["tiny"]})
    soon = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    ahead = eventually(lambda: [r for r in up.api.runs("rare") if r["expected_start_time"] > soon])
    times = [datetime.fromisoformat(run["expected_start_time"]) for run in ahead]
    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(hours=48)}
    (listed,) = (each for each in runs.list_schedules(up.home) if each.name == "rare")
    assert (listed.paused, listed.next_at) == (False, times[0])

    def looks():
        with server(up.home, 60) as rest:
            show_pauses(rest)
        found = up.api.deployments()["rare"]
        return "paused" in found["tags"], found["schedules"][0]["active"]

    for how, expected in {"pause": (True, False), "resume": (False, True)}.items():
        up.api.post(f"/deployments/{up.api.deployments()['rare']['id']}/{how}_deployment")
        assert looks() == expected
    deploy(up, "rare")
    assert "rare" not in up.api.deployments()


def test_a_bad_lab_file_changes_nothing(up):
    before = up.api.deployments()
    (up.lab / "deployments/a_good.yaml").write_text("description: New")
    (up.lab / "deployments/z_bad.yaml").write_text("parameters: {models: [tinny]}")
    answer = up.coldlap_here("up")
    for name in ("a_good", "z_bad"):
        (up.lab / f"deployments/{name}.yaml").unlink()
    assert answer.status == 2
    assert "z_bad.yaml:1: parameters.models" in answer.err
    assert up.api.deployments().keys() == before.keys()


def test_the_run_form_offers_the_labs_models_and_the_runs_page_has_the_table(up, page):
    page.goto(
        f"{up.announced['ui']}/v2/deployments/deployment/{up.api.deployments()['on_demand']['id']}/run"
    )
    page.get_by_text("Models of the lab").wait_for()
    page.get_by_role("button", name="Remove mv3 tag").click()
    page.get_by_role("button", name="Select models").click()
    assert {"mv3", "dlrm", "tiny"} <= set(page.get_by_role("option").all_inner_texts())
    page.get_by_role("option", name="tiny").click()
    page.keyboard.press("Escape")
    with page.expect_response(lambda response: "create_flow_run" in response.url) as answered:
        page.get_by_role("button", name="Submit").click()
    run = answered.value.json()["id"]
    assert up.api.ending(run) == "COMPLETED", up.api.logs(run)

    (result,) = iter_results(up.db, run=run)
    page.goto(f"{url_of(up.db, run)}?tab=Artifacts")
    page.get_by_text("results", exact=True).first.click()
    page.get_by_text(cell(result, "latency_ms")).first.wait_for()
    assert page.get_by_text("tiny", exact=True).first.is_visible()
    if shot := os.environ.get("SCREENSHOT"):
        page.screenshot(path=shot)


def test_a_field_that_is_emptied_in_the_form_does_not_get_its_default_back(up):
    path = f"/deployments/{up.api.deployments()['on_demand']['id']}/create_flow_run"
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}

    def submit(**parameters):
        """The form leaves an empty field out."""
        body = {"parameters": parameters | {"params": {"__prefect_kind": "json"}}, "state": later}
        return up.api.send("POST", path, body, {"Origin": up.announced["ui"]})

    refused = submit(pools=["host"])
    assert (refused.status_code, "'models'" in refused.text) == (409, True)
    assert submit(models=["tiny"]).json()["parameters"] == {"models": ["tiny"], "pools": None}
    assert up.api.post(path, parameters={"laps": 2}, state=later)["parameters"]["models"] == ["mv3"]


def test_missed_runs_do_not_pile_up_and_their_silent_series_is_reported(up):
    queue = "/work_pools/coldlap/queues/default"
    up.api.send("PATCH", queue, {"is_paused": True}).raise_for_status()
    try:
        parameters = {"models": ["tiny"], "params": {"threads": [7]}}
        deploy(up, "missed", schedule={"every": "3s"}, parameters=parameters)
        eventually(
            lambda: [run["state_name"] for run in up.api.runs("missed")][:4] == ["Skipped"] * 4
        )
        eventually(lambda: [each for each in up.heard if "deployment missed" in each["body"]])
        deploy(up, "missed")
    finally:
        up.api.send("PATCH", queue, {"is_paused": False}).raise_for_status()
    assert ["silent" in each["subject"] for each in up.heard if "threads=7" in each["body"]] == [
        True
    ]


def test_a_second_home_joins_the_server_and_starts_none(up, tmp_path):
    other = Machine(tmp_path, {"COLDLAP_LAB": str(up.lab), "PREFECT_API_URL": up.announced["api"]})
    with (
        other.as_here(),
        patch.multiple("coldlap.orchestrate.up", Service=(service := Mock()), await_health=Mock()),
        serve(Lab(up.lab), Home.open(), port=0, pools=["host"]) as joined,
    ):
        assert joined.addresses.api == up.announced["api"]
    assert [call.args[0] for call in service.call_args_list] == ["dashboard", "worker"]


@pytest.mark.parametrize(
    "command",
    [
        ("run", "tiny", "--laps", 1, "--set", "threads=1"),
        ("compare", "tiny", "tiny", "--pairs", 6, "--margin", "2%"),
        ("choose", "tiny", "--config", "xnnpack_fp32"),
    ],
    ids=lambda command: command[0],
)
def test_a_command_runs_as_a_flow_while_the_server_runs(up, command):
    with up.as_here(), in_session():
        answer = up.coldlap_here(*command, "--pool", "phones", "--json").json
    run = runs.state_of(up.home, answer["id"])
    assert (run.state, run.asked_by, run.url) == ("Completed", "a command", url_of(up.db, run.id))
    assert (run.parameters.get("pools") or [run.parameters["pool"]]) == ["phones"]
    assert up.api.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run.id]}})


def test_a_comparison_that_the_lab_lost_is_retried_under_its_id_and_measures_nothing_twice(up):
    sides = {"a": "tiny", "b": "tiny", "pool": "phones", "pairs": 6}
    deploy(up, "versus", flow="compare", parameters=sides)

    def lose(*arguments):
        measure(*arguments)
        raise DeviceError("The store went away.")

    measure = Compare.run
    with patch.object(Compare, "run", lose):
        run = conduct(up, "versus")
    (first,) = measured_in(up.db, run)
    laps = jobs.laps_of(up.db, first.id)
    assert follow(up.home, run).succeeded, up.api.logs(run)
    comparison = find_answer(up.db, Comparison, run)
    assert len(comparison.pairs) == 6
    assert [lap.samples_ms for lap in comparison.laps] == [lap.samples_ms for lap in laps]


def test_a_schedule_fires_yields_its_phone_to_a_run_on_demand_and_is_cancelled_cleanly(up):
    sweep = {"threads": list(range(1, 201))}
    long = {"models": ["tiny"], "pools": ["phones"], "laps": 3, "params": sweep}
    make_runtime(up.lab / "runtimes/android", commit="first")
    deploy(up, "long", schedule={"every": "8s"}, paused=True, parameters=long)
    run = fire(up, "long")
    first, *_ = eventually(lambda: list(iter_results(up.db, run=run)), 400)

    # It plans as the schedule does, but takes the newest build. A hostile label stays text.
    make_runtime(up.lab / "runtimes/android", commit="second", slowdown=1.1)
    hostile = hostile_text(up)
    asked = conduct(up, "long", params={"threads": [first.params["threads"]]}, repo=hostile)
    assert [up.api.state(each)["type"] for each in (asked, run)] == ["COMPLETED", "RUNNING"]
    assert "is held by tiny" in up.api.logs(asked)
    (second,) = iter_results(up.db, run=asked)
    assert (first.commit, second.commit, second.series) == ("first", "second", first.series)
    assert (second.build.sha256 != first.build.sha256, second.labels.repo) == (True, hostile)

    for each in reversed(up.api.runs("long")):
        if each["state_type"] in ("RUNNING", "PENDING"):
            runs.cancel(up.home, each["id"])
            up.api.ending(each["id"])
    assert up.api.ending(run) == "CANCELLED"
    eventually(lambda: not leases.active(up.db) and not jobs.unfinished(up.db))
    assert up.phone.changes() == {}
    assert not [word for word in ("Crash", "Traceback") if word in up.api.logs(run)]
    assert {each.id: each.asked_by for each in runs.list_runs(up.home)}[run] == "its schedule"
    statuses = [result.status for result in iter_results(up.db, run=run)]
    assert (len(statuses), set(statuses)) == (200, {"measured", "skipped"})


def test_a_run_whose_process_is_killed_is_taken_up_again_and_measures_the_rest(up):
    run = trigger(up, "--pool", "phones", "--set", "threads=1,2", "--laps", "8")["run"]
    done, *_ = eventually(lambda: list(iter_results(up.db, run=run)), 400)
    under_way(up, run)
    labels = up.api.http.get(f"/flow_runs/{run}").json()["labels"]
    os.kill(int(labels["coldlap.process"].partition("@")[0]), signal.SIGKILL)
    ended = follow(up.home, run)
    assert (ended.succeeded, len(ended.table)) == (True, 2)
    first, second = iter_results(up.db, run=run, status="measured")
    assert first == done
    assert len(second.laps) > second.counted_laps == 8
    assert not [each for each in up.heard if run in each["body"]]
    assert "trigger" in runs.state_of(up.home, run).asked_by


def test_a_run_that_is_cancelled_while_its_process_starts_measures_nothing(up):
    run = up.api.create("on_demand", models=["tiny"], pools=["phones"])
    # As the worker does when it cannot find the run's process yet.
    up.api.post(f"/flow_runs/{run}/set_state", state={"type": "CANCELLED"}, force=True)
    with up.as_here():
        run_here(run)
    assert up.api.state(run)["message"] == "It was cancelled before it began."
    assert (up.api.state(run)["type"], list(iter_results(up.db, run=run))) == ("CANCELLED", [])


def test_a_run_that_is_deleted_frees_its_phone(up):
    run = trigger(up, "--pool", "phones", "--laps", "5000")["run"]
    under_way(up, run)
    up.api.send("DELETE", f"/flow_runs/{run}").raise_for_status()
    eventually(lambda: not leases.active(up.db) and not jobs.unfinished(up.db))
    assert up.phone.changes() == {}
    with pytest.raises(runs.NoSuchRunError):
        runs.state_of(up.home, run)


def test_a_suspended_run_stops_measuring_and_can_be_cancelled(up):
    run = trigger(up, "--pool", "phones", "--laps", "5000")["run"]
    under_way(up, run)
    up.api.set_state(run, "PAUSED", name="Suspended", state_details={"pause_reschedule": True})
    eventually(lambda: not leases.active(up.db) and not jobs.unfinished(up.db))
    assert up.api.state(run)["name"] == "Suspended"
    runs.cancel(up.home, run)
    assert up.api.ending(run) == "CANCELLED"
    assert list(iter_results(up.db, run=run, status="measured")) == []


def test_runs_that_are_asked_for_at_once_all_start_and_a_later_one_is_listed(up):
    path = f"/deployments/{up.api.deployments()['on_demand']['id']}/create_flow_run"
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    with ThreadPoolExecutor(25) as pool:
        asked = list(pool.map(lambda _: up.api.http.post(path, json={"state": later}), range(25)))
    assert [each.status_code for each in asked] == [201] * 25
    ids = {each.json()["id"] for each in asked}
    assert ids <= {each.id for each in runs.list_runs(up.home)}
    for run in ids:
        up.api.send("DELETE", f"/flow_runs/{run}")


def test_a_list_that_was_filled_and_emptied_again_means_its_default(up):
    emptied = {"configs": [], "require": [""], "params": {"threads": []}}
    run = conduct(up, "on_demand", models=["tiny"], laps=1, **emptied)
    assert up.api.state(run)["type"] == "COMPLETED"


def test_the_form_builds_a_ref_and_refuses_a_commit_that_does_not_exist(up):
    commits = slow_branch(up.lab)
    deploy(up, "refs", parameters={"models": ["tiny"], "pools": ["phones"], "runtime": "source"})
    [result] = iter_results(up.db, run=conduct(up, "refs", laps=2, ref="slow"))
    assert (result.runtime, result.build.commit) == ("source#slow", commits.slow)
    refused = conduct(up, "refs", laps=2, ref="0123abc")
    assert "has no branch, tag or commit" in up.api.state(refused)["message"]
    assert list(iter_results(up.db, run=refused)) == []


def test_a_hostile_string_is_refused_and_a_run_that_fails_for_good_is_reported(up):
    hostile = hostile_text(up)
    on_demand = up.api.deployments()["on_demand"]["id"]
    for key in ("models", "configs", "pools", "runtime", "tokenizer"):
        parameters = {key: [hostile] if key.endswith("s") else hostile}
        sent = up.api.send(
            "POST", f"/deployments/{on_demand}/create_flow_run", {"parameters": parameters}
        )
        assert sent.status_code == 409
    failed = trigger(up, "--set", f"threads={hostile}", "--wait")
    assert "threads must be a whole number" in failed["message"]
    assert not (up.lab / "x").exists()
    eventually(lambda: [each for each in up.heard if failed["run"] in each["body"]])
    assert "Traceback" not in up.api.logs(failed["run"])
    assert "hook-secret" not in up.log.read_text()


def test_a_page_from_another_origin_cannot_call_the_api(up, page):
    call = """([url, name]) => fetch(url + "/variables/", {
        method: "POST", mode: "no-cors", body: new Blob([JSON.stringify({name, value: 1})])
    }).catch(() => null)"""
    page.goto(up.webhook)
    with page.expect_response(lambda response: "/variables/" in response.url) as answered:
        page.evaluate(call, [up.announced["api"], "foreign"])
    assert answered.value.status == 403
    assert up.api.post("/variables/filter") == []
    assert up.api.http.get("/version", headers={"Host": "rebound.test"}).status_code == 403


def test_the_flow_in_the_docs_and_a_releases_benchmark_deploy_like_the_rest(up):
    section = (DOCS / "deployments.md").read_text().partition("## A flow of your own")[2]
    (up.lab / "flows/threads.py").write_text(section.split("```")[1].removeprefix("python"))
    shutil.copy(RELEASED / "benchmark.py", up.lab / "flows/kept.py")
    kept = {"models": ["tiny"], "laps": 1, "params": {"threads": [1, 2]}}
    for name, parameters in {"threads": {"model": "tiny", "most": 2}, "kept": kept}.items():
        deploy(up, name, flow=name, parameters=parameters)
        results = iter_results(up.db, run=conduct(up, name), status="measured")
        assert sorted(each.params["threads"] for each in results) == [1, 2]


def test_stopping_restores_the_phone_and_leaves_no_process(up):
    run = trigger(up, "--pool", "phones", "--laps", "500")["run"]
    under_way(up, run)
    assert up.end(signal.SIGINT) == 0
    assert "Traceback" not in up.log.read_text()
    assert (leases.active(up.db), jobs.unfinished(up.db), up.phone.changes()) == ({}, [], {})
