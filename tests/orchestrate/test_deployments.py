import json
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from huggingface_hub.errors import GatedRepoError

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.export.cache import READS
from coldlap.export.key import Reads, key_of
from coldlap.lab import preview
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.lab.schedules import plan_of
from coldlap.orchestrate import current, tasks
from coldlap.orchestrate.deployments import check_deployments, register
from coldlap.orchestrate.environment import PAYS, SCHEDULED
from coldlap.orchestrate.rest import server
from coldlap.store.results import iter_results
from coldlap.store.schema import watches
from tests.orchestrate.serving import Api
from tests.sim.phone import make_runtime
from tests.support.cli import coldlap_here
from tests.support.labs import edit

FORMATS = Path(__file__).parents[1] / "formats"
FARM = "farm_android_private"
AGREE = "`pay_for_language_models: true`"


@pytest.fixture(autouse=True)
def _no_downloaded_weights(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))


@pytest.fixture
def pools_are_set_up(monkeypatch):
    monkeypatch.setattr(preview, "pool_missing_setup", lambda *_: [])


@pytest.fixture
def gated(lab):
    edit(lab / "models/llama3_2.yaml", {"\nweights: seeded": "\nweights: pretrained"})


def readiness(root, home, name):
    deployment = (lab := Lab(root)).deployments[name]
    return preview.readiness_of(lab, home, deployment, plan_of(lab, home, deployment))


def measures(ready):
    return [not job.skip for job in ready.plan.jobs]


def turned_on(release, tmp_path):
    lab = shutil.copytree(FORMATS / release / "lab", tmp_path / "earlier")
    file = lab / f"deployments/{FARM}.yaml"
    file.write_text(file.read_text().replace("paused: true", "") + "paused: false\n")
    return lab, file


@pytest.mark.usefixtures("pools_are_set_up")
@pytest.mark.parametrize("name", ["pixel_3", FARM])
def test_a_shipped_schedule_measures_mv3_and_with_a_token_both_llamas(home, monkeypatch, name):
    ready = readiness(BUILT_IN, home, name)
    assert (ready.missing, measures(ready)) == ([], [True, False, False])
    assert ["HF_TOKEN" in why and "`weights: seeded`" in why for why in ready.skipped] == [True] * 2
    monkeypatch.setenv("HF_TOKEN", "a token")
    ready = readiness(BUILT_IN, home, name)
    assert (ready.missing, measures(ready)) == ([], [True] * 3)
    assert {(job.runtime, job.runner) for job in ready.plan.jobs} == {("installed", "native")}


@pytest.mark.usefixtures("pools_are_set_up")
@pytest.mark.parametrize("release", ["0005", "0010"])
def test_an_earlier_labs_paid_schedule_skips_the_llamas_until_its_owner_agrees(
    home, tmp_path, monkeypatch, release
):
    lab, file = turned_on(release, tmp_path)
    for token in ("", "a token"):
        monkeypatch.setenv("HF_TOKEN", token)
        ready = readiness(lab, home, FARM)
        assert (ready.missing, measures(ready)) == ([], [True, False, False])
        assert [AGREE in why for why in ready.skipped] == [True] * 2
    file.write_text(file.read_text() + AGREE.strip("`"))
    assert measures(readiness(lab, home, FARM)) == [True] * 3


@pytest.mark.usefixtures("pools_are_set_up")
def test_a_paid_schedule_on_its_own_build_waits_for_weights_but_not_for_agreement(
    home, tmp_path, monkeypatch
):
    lab, _ = turned_on("0010", tmp_path)
    make_runtime(lab / "runtimes/android")
    assert [AGREE in why for why in readiness(lab, home, FARM).missing] == [True] * 2
    monkeypatch.setenv("HF_TOKEN", "a token")
    ready = readiness(lab, home, FARM)
    assert (ready.missing, measures(ready)) == ([], [True] * 3)


@pytest.mark.parametrize(
    ("tags", "jobs"), [([SCHEDULED], 1), ([SCHEDULED, PAYS], 2), ([], 2)], ids=str
)
def test_a_scheduled_run_pays_for_a_llama_only_if_its_deployment_agrees(
    lab, home, monkeypatch, tags, jobs
):
    flow_run = SimpleNamespace(id="run", auto_scheduled=False, tags=tags)
    monkeypatch.setattr(current, "current_flow_run", lambda: flow_run)
    monkeypatch.setattr(tasks, "this_run", lambda _: nullcontext("run"))
    monkeypatch.setattr(tasks, "resolved", lambda lab, home, plan: plan)
    request = api.request(["tiny", "llama-qlora"], pools="google_pixel_3_farm_private_rooted")
    with tasks.running(request) as (_, here):
        assert len(here.jobs) == jobs
    skipped = iter_results(home.db, status="skipped")
    assert [AGREE in each.reasons[0] for each in skipped] == [True] * (2 - jobs)


@pytest.mark.usefixtures("gated")
def test_a_model_without_weights_is_skipped_and_the_others_are_measured(exported):
    exported("tiny")
    done = coldlap_here("run", "tiny,llama-qlora", "--laps", 1, "--json")
    assert done.status == 0
    assert [each["status"] for each in done.json["results"]] == ["measured", "skipped"]


@pytest.mark.usefixtures("gated")
@pytest.mark.parametrize("token", ["", "a refused token"])
def test_a_command_whose_models_all_lack_weights_is_an_error(monkeypatch, token):
    def refuse(url):
        raise GatedRepoError("403", response=Mock())

    monkeypatch.setenv("HF_TOKEN", token)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", refuse)
    done = coldlap_here("run", "llama-qlora")
    assert (done.status, "HF_TOKEN" in done.err, "--weights seeded" in done.err) == (2, True, True)


@pytest.mark.usefixtures("gated")
@pytest.mark.parametrize("where", ["downloaded", "shared"])
def test_weights_or_a_program_that_are_at_hand_need_no_token(home, tmp_path, monkeypatch, where):
    (job,) = api.plan("llama-qlora").jobs
    if where == "shared":
        monkeypatch.setenv("COLDLAP_PROGRAMS_URL", str(tmp_path / "shared"))
        file = tmp_path / "shared" / key_of(home, job.export) / READS
    else:
        name = job.export.model.source.language.repository.replace("/", "--")
        file = tmp_path / f"hub/models--{name}/snapshots/main/consolidated.00.pth"
    file.parent.mkdir(parents=True)
    file.write_text(Reads(key="key", folder=None, reads=(), hubs=()).model_dump_json())
    assert [job.skip for job in api.preview("llama-qlora").jobs] == [None]


@pytest.mark.usefixtures("gated")
def test_a_schedule_starts_once_a_phone_has_answered_and_goes_on_without_it(
    lab, home, bench, prefect_server
):
    def registered():
        checked = check_deployments(opened := Lab(lab), home)
        ours = [each for each in checked if each.spec.name in (FARM, "pixel_3")]
        return register(rest, opened, home, ours, [])[-1]

    pool = lab / "devices/google_pixel_3_private_rooted.yaml"
    with server(home, 60) as rest:
        try:
            assert registered().paused
            assert PAYS in Api(prefect_server).deployments()[FARM]["tags"]
            edit(pool, {"select:": "select:\n  serials: [SIM1]"})
            assert "has answered yet" in (waiting := registered()).lacks[0]
            assert waiting.paused
            bench.add("SIM1")
            assert not registered().paused
            bench.clear()
            assert not registered().paused
            with home.db.read() as connection:
                assert [row.title[:3] for row in connection.execute(watches.select())] == ["mv3"]
        finally:
            register(rest, Lab(lab), home, [], [])


def test_a_paid_schedule_of_any_other_flow_is_paused_until_its_file_turns_it_on(
    lab, home, prefect_server
):
    paid = "google_pixel_8_public"
    shutil.copy(FORMATS / "0010/lab/flows/benchmark.py", lab / "flows/mine.py")
    asked = {
        "compare": {"a": "tiny", "b": "tiny", "pool": paid},
        "choose": {"models": ["tiny"], "pools": ["host", paid]},
        "profile": {"a": "no such model", "pool": paid},
        "mine": {"models": ["tiny"], "pools": [paid]},
    }
    shutil.rmtree(lab / "deployments")
    (lab / "deployments").mkdir()

    def write(name, flow, parameters, **more):
        spec = {"flow": flow, "schedule": {"every": "24h"}, "parameters": parameters, **more}
        (lab / f"deployments/{name}.yaml").write_text(json.dumps(spec))

    def registered(**more):
        for flow, parameters in asked.items():
            write(flow, flow, parameters, **more)
        checked = check_deployments(opened := Lab(lab), home)
        ours = [each for each in checked if each.spec.name in opened.deployments]
        return {each.name: each for each in register(rest, opened, home, ours, [])}

    write("free", "compare", {"a": "tiny", "b": "tiny"})
    with server(home, 60) as rest:
        try:
            assert not any(each.paused for each in registered(paused=False).values())
            # That the server had them going is not an agreement.
            found = registered()
            assert {name for name, each in found.items() if each.paused} == asked.keys()
            assert all("`paused: false`" in found[name].lacks[0] for name in asked)
            assert sum(each["paused"] for each in rest.deployments()) == len(asked)
        finally:
            register(rest, Lab(lab), home, [], [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("flow: benchmak", ":1: flow: Unknown flow"),
        (
            "parameters:\n  model: [mv3]",
            ":2: parameters.model: the flow has no such parameter. Did",
        ),
        ("parameters:\n  models: [mv4]", ":2: parameters.models: 'mv4' is not one of its choices"),
        ("parameters:\n  models: mv3", ":2: parameters.models: give a list"),
        ("parameters:\n  models: []", "the list is empty"),
        (
            "parameters:\n  models: [mv3]\n  laps: many",
            ":3: parameters.laps: 'many' is not of type",
        ),
        ("parameters:\n  models: [mv3]\n  params: {batch: [1]}", "Unknown parameter 'batch'"),
        ("schedule: {every: 2h}", "a schedule needs a value for 'models'"),
        ("schedule: {every: often}", ":1: schedule.every: 'often' is not a span"),
        ("parameters: {models: [mv3]}\nschedule: {cron: '0 25 * * *'}", ":2: schedule.cron: "),
        ("parameters: {models: [mv3]}\nschedule: {every: 2h, timezone: Mars}", "schedule.timezone"),
    ],
)
def test_a_bad_deployment_is_refused_with_its_line(lab, home, text, expected):
    (lab / "deployments/a.yaml").write_text(text)
    with pytest.raises(InputError, match=r"a\.yaml") as caught:
        check_deployments(Lab(lab), home)
    assert expected in str(caught.value)
