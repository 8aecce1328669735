import re

import pytest
from fastapi.testclient import TestClient

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.core.request import Request
from coldlap.lab.lab import Lab
from coldlap.web.app import create_app
from tests.support.cli import coldlap


def chosen(lab, home, metric=None, **asked):
    return api.choose(Request(models=["tiny"], **asked), metric=metric, lab=lab)


def test_real_programs_race_on_the_host_and_the_answer_is_a_page(exported, lab, home, tmp_path):
    exported("tiny"), exported("tiny", layers=4)
    asked = ("--config", "xnnpack_fp32", "--set", "layers=4,2", "--require", "p90_ms<1000")
    done = coldlap("choose", "tiny", *asked, "--html", tmp_path / "answer.html", "--json")
    best = done.json["best"]
    assert (done.status, best["params"]["layers"], best["frontier"]) == (0, 2, True)
    assert (best["finalist"], best["ruled_out"], "p90_ms" in best["metrics"]) == (True, None, True)
    assert done.json["pools"][0]["lead"]["ratio"] > 1.3

    said = "On host, ship xnnpack_fp32 layers=2: latency "
    page = (tmp_path / "answer.html").read_text()
    assert (said in page, page.count("<circle")) == (True, 2)
    assert not re.search(r"<script|<link|src=|href=", page)
    dashboard = TestClient(create_app(home, Lab(lab)), base_url="http://localhost")
    assert said in dashboard.get(f"/choices/{done.json['id']}").text
    assert dashboard.get(f"/api/choices/{done.json['id']}").json() == done.json


def test_what_is_too_large_never_reaches_a_phone_and_the_closest_is_named(
    exported, lab, home, phone
):
    sizes = {name: exported("tiny", name).bytes for name in ("xnnpack_fp32", "xnnpack_q8")}
    found = chosen(lab, home, pools=["phones"], require=["size_mb<0.001"])
    assert (found.best, phone.started_runs, {each.laps for each in found.candidates}) == (
        None,
        0,
        {0},
    )
    assert f"{min(sizes, key=sizes.get)} came closest: size_mb<0.001 is broken" in found.answer


def test_a_candidate_that_crashes_is_ruled_out_and_each_pool_has_its_answer(
    exported, lab, home, phone, monkeypatch
):
    monkeypatch.setattr("coldlap.experiments.choose.race.FINAL_ROUNDS", 1)
    exported("tiny"), exported("tiny", "xnnpack_q8")
    (lab / "devices/others.yaml").write_text((lab / "devices/phones.yaml").read_text())
    phone.cues[1] = "abort"
    found = chosen(lab, home, "size_mb", pools=["phones", "others"])
    (crashed,) = (each for each in found.candidates if each.failed)
    assert (crashed.pool, "Missing operator" in crashed.ruled_out) == ("phones", True)
    assert f"1 candidate failed: {crashed.name}" in found.pools[0].answer
    assert all("(simulated), ship " in each.answer for each in found.pools)
    assert found.best.name == found.pools[0].best.name != crashed.name


def test_each_model_is_held_to_its_own_requirements(exported, lab):
    for name, limit in (("strict", "size_mb<0.000001"), ("easy", "size_mb<100")):
        path = exported("tiny").path
        (lab / f"models/{name}.yaml").write_text(f"source: {{pte: {path}}}\nrequire: [{limit}]")
    strict, easy = api.choose(["strict", "easy"], budget_s=0.01).candidates
    assert (bool(strict.ruled_out), easy.ruled_out) == (True, None)
    assert [each.requirement for each in easy.requirements] == ["size_mb<100"]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"metric": "speed"}, "Unknown metric 'speed'"),
        ({"metric": "quality"}, "add data.evaluation"),
        ({"require": ["p90ms<3"]}, "Did you mean 'p90_ms'"),
        ({"params": {"threads": list(range(1, 40))}}, "more than 64 candidates"),
    ],
)
def test_a_wrong_request_is_refused_before_any_export(lab, home, asked, words):
    with pytest.raises(InputError, match=words):
        chosen(lab, home, **asked)
    assert not (home.path / "programs").exists()
