import json
from dataclasses import replace

import pytest

from coldlap.experiments.base import experiment_named
from coldlap.experiments.sustain import Sustaining
from coldlap.orchestrate.alerts import alert_on_answer
from coldlap.store import answers, devices
from coldlap.store.results import iter_results
from tests.sim.phone import MODELS, make_own_runtime, make_runtime
from tests.sim.phone.thermal import Body
from tests.support.cli import coldlap_here

QUICK_TO_COOL = replace(MODELS["pixel3"], tau_s=20, soak_share=0, status_c=99)


@pytest.fixture
def sustain(lab, exported):
    exported("tiny")
    make_own_runtime(lab / "runtimes/android", slowdown=10)
    pool = {"kind": "adb", "keep_free_mb": 0, "cooldown": {"poll_s": 0.05}}
    (lab / "devices/adb.yaml").write_text(json.dumps(pool))
    return lambda *more: coldlap_here("sustain", "tiny", "--pool", "adb", "--json", *more)


def test_it_finds_when_a_phone_slows_and_what_is_left(bench, sustain, home, monkeypatch):
    def work(body, work_s, share, load=1.0, honest=Body.work):
        """The planted limit: 60 % of the speed, once it has worked for 100 s since it was cold."""
        body.busy_s = body.busy_s if body.skin_c > 31 else 0
        took_s, _ = honest(body, work_s / (0.6 if body.busy_s > 100 else 1), share, load)
        body.busy_s += took_s
        return took_s, 0

    monkeypatch.setattr(Body, "busy_s", 0, raising=False)
    monkeypatch.setattr(Body, "work", work)
    phone = bench.add(model=replace(QUICK_TO_COOL, throttle_c=99), speed=150)
    done = sustain("--for", "5m", "--require", "retained>=80%", "--require", "slows_after_s>60")
    (found,) = done.json["results"]
    assert (found["slows_after_s"], found["retained"]["median"]) == pytest.approx((100, 0.6), 0.1)
    assert (done.status, [each["holds"] for each in found["requirements"]]) == (3, [False, True])
    assert found["cold"]["low"] < found["cold"]["median"] < found["cold"]["high"]
    assert found["curve"][-1]["celsius"] > found["curve"][0]["celsius"] + 10
    assert [run.started_c < 33 for run in phone.runs] == [True] * 3
    with home.db.read() as connection:
        assert not devices.history(connection, found["device"]["id"]).speeds
    assert list(iter_results(home.db)) == []


def test_a_phone_that_stays_cool_does_not_slow(bench, sustain):
    bench.add(model=replace(QUICK_TO_COOL, rise_c=5), speed=300)
    (found,) = sustain("--for", "2m", "--repeats", 2).json["results"]
    assert (found["slows_after_s"], found["retained"]["median"]) == (None, pytest.approx(1, 0.02))


def test_it_stops_at_a_severe_thermal_status(bench, sustain):
    phone = bench.add(model=replace(QUICK_TO_COOL, throttle_c=99, status_c=39), speed=100)
    done = sustain("--for", "30m", "--require", "sustained>1")
    (found,) = done.json["results"]
    assert (done.status, found["stopped_after_s"] < 300, len(phone.runs)) == (3, True, 1)


def test_what_cannot_work_is_refused_before_any_lap(sustain, lab):
    assert "Its figures: cold" in sustain("--require", "p90_ms<3").err
    (lab / "runtimes/android/coldlap_runner").unlink()
    make_runtime(lab / "runtimes/android")
    done = sustain()
    assert (done.status, "add --runtime installed" in done.err) == (2, True)


def test_on_the_host_and_a_broken_limit_is_alerted_once(lab, home, exported, tmp_path):
    exported("tiny")
    words = ("sustain", "tiny", "--for", "1s", "--repeats", 1, "--require", "cold>1e12", "--json")
    done = coldlap_here(*words, "--html", tmp_path / "page.html")
    (found,) = done.json["results"]
    assert (done.status, found["metric"]) == (3, "inferences_per_s")
    assert found["curve"][-1]["s"] == pytest.approx(1, abs=0.5)
    assert "Speed, inferences/s" in (tmp_path / "page.html").read_text()

    sent, first = [], answers.find_answer(home.db, Sustaining, done.json["id"])
    for answer in (first, first.but(id="later")):
        alert_on_answer(home, experiment_named("sustain"), answer, lambda *m: not sent.append(m))
    assert [subject.partition(":")[0] for subject, _ in sent] == ["Requirement broken"]
