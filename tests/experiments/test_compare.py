import sysconfig
import venv
from contextlib import closing
from datetime import timedelta

import pytest
from pydantic import TypeAdapter, ValidationError

from coldlap import api
from coldlap.core.abilities import PoolAbilities
from coldlap.core.answer import Side
from coldlap.core.comparison import Comparison, Ratio, StoppingRule
from coldlap.core.errors import InputError, LeaseLostError, ProgramError
from coldlap.core.request import Share
from coldlap.experiments.compare import measure_pairs
from coldlap.experiments.frame import close_abandoned
from coldlap.export.upkeep import prune
from coldlap.lab.lab import Lab
from coldlap.measure.work import Work
from coldlap.output.report import report
from coldlap.store import leases, runs
from coldlap.store.answers import find_answer, list_answers, save_answer
from coldlap.system.clock import Interrupted, stopping
from tests.sim.farm.racks import Racks, fit_out
from tests.sim.farm.service import Farm
from tests.sim.xcode.mac import Mac
from tests.support.cli import coldlap
from tests.support.phones import a_workload
from tests.support.results import NOON, a_result


def on_phones(lab, home, folder, slowdown, language=False, **rule):
    a, b = (
        Side(label=name, workload=a_workload(folder / name, language=language, slowdown=factor))
        for name, factor in (("a", 1), ("b", slowdown))
    )
    return measure_pairs(
        Work(Lab(lab), home, "run"), Lab(lab).pool("phones"), [a, b], StoppingRule(**rule)
    )


def test_more_work_on_the_host_is_slower_and_fails_the_gate(exported):
    exported("tiny"), exported("tiny", layers=4)
    done = coldlap("compare", "tiny", "tiny", "--set-b", "layers=4", "--fail-if-slower", "--json")
    latency = done.json["comparisons"][0]
    assert (done.status, latency["metric"], latency["verdict"]) == (3, "latency_ms", "slower")
    assert 1 < latency["low"] <= latency["ratio"] <= latency["high"]
    assert done.json["operators"][0]["operator"].startswith("Convolution")
    report = coldlap("report", "--fail-if-slower")
    assert (report.status, "tiny layers=4 against A" in report.out) == (3, True)


def test_pairs_from_a_lease_that_was_taken_away_give_no_verdict(exported, lab, home, monkeypatch):
    def take_away(*_):
        for each in leases.active(home.db).values():
            leases.release(home.db, each)

    exported("tiny")
    monkeypatch.setattr("coldlap.measure.loop.pause", take_away)
    with pytest.raises(LeaseLostError):
        api.compare("tiny", "tiny", budget_s=0.1)


def test_another_python_environment_is_a_runtime(exported, lab, home, tmp_path):
    exported("tiny")
    venv.create(other := tmp_path / "other", symlinks=True)
    (packages,) = other.glob("lib/*/site-packages")
    (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
    (lab / "runtimes/other.yaml").write_text(f"python: {other}")
    found = api.compare("tiny", "tiny@other", budget_s=0.1)
    assert found.b.workload.build.path == other / "bin/python"
    assert (found.verdict, found.headline.low) == ("unsure", None)
    assert "It needs about" in found.remarks[0]


def test_programs_that_do_not_fit_together_take_whole_laps(exported, lab, home, monkeypatch):
    exported("tiny")
    monkeypatch.setattr("coldlap.pools.host.driver.fit_together", lambda _: False)
    found = api.compare("tiny", "tiny@installed", pairs=6)
    assert find_answer(home.db, Comparison, found.id) == found
    assert "could not take turns" in found.notes[-1]
    assert all(p.ratios["latency_ms"] == p.b["latency_ms"] / p.a["latency_ms"] for p in found.pairs)


def test_a_language_model_on_a_phone_is_judged_by_its_rates(phone, lab, home, tmp_path):
    found = on_phones(lab, home, tmp_path, 1.3, language=True, pairs=6)
    assert found.deciding == ("prefill_tokens_per_s", "decode_tokens_per_s")
    assert (found.verdict, found.headline.ratio) == ("slower", pytest.approx(1 / 1.3, rel=0.06))
    assert len(found.laps) == 12


def test_a_phone_that_is_unplugged_gives_way_to_another(phone, bench, lab, home, tmp_path):
    other = bench.add(speed=500)
    for each in (phone, other):
        each.cues[3] = lambda each=each: (
            phone.started_runs + other.started_runs == 3 and each.unplug()
        )
    found = on_phones(lab, home, tmp_path, 0.8, pairs=6)
    assert (found.verdict, max(len(phone.runs), len(other.runs))) == ("faster", 12)


def test_a_side_that_crashes_gives_no_verdict(phone, lab, home, tmp_path):
    phone.cues[2] = "abort"
    with pytest.raises(ProgramError, match="Missing operator"):
        on_phones(lab, home, tmp_path, 1)
    assert list_answers(home.db, Comparison) == []


@pytest.mark.parametrize("pool", ["apple_iphone_15_public", "apple_iphone_15_desk"])
def test_iphones_get_a_number_of_pairs_fixed_beforehand(
    pool, lab, home, exported, tmp_path, monkeypatch
):
    exported("tiny")
    fit_out(lab)
    (mac := Mac(tmp_path / "desk")).plug("A")
    with closing(Farm(tmp_path / "farm", Racks(tmp_path, None).attach)) as farm:
        for name, value in (farm.environment | {"PATH": mac.path}).items():
            monkeypatch.setenv(name, value)
        found = api.compare("tiny", "tiny", pool=pool, pairs=6, margin=0.5, budget_s=1)
    assert (found.verdict, found.headline.pairs, found.device.simulated) == ("same", 6, True)
    assert len(farm.runs) == pool.endswith("public")
    assert "no budget" in " ".join(found.notes)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_stopped_comparison_has_the_verdict_of_its_laps_and_resumes_on_one_device(
    is_killed, phone, bench, home, exported, monkeypatch
):
    exported("tiny")
    phone.cues[5] = stopping.set
    with monkeypatch.context() as patch:
        if is_killed:
            patch.setattr("coldlap.experiments.frame._conclude_early", lambda *_: None)
            patch.setattr(runs, "end_work", lambda *_: None)
        with pytest.raises(Interrupted):
            api.compare("tiny", "tiny", pool="phones", pairs=6)
    stopping.clear()
    if is_killed:
        close_abandoned(home)
        assert list_answers(home.db, Comparison) == []
        monkeypatch.setattr(runs, "has_died", lambda _: True)
        close_abandoned(home)
    (listed,) = list_answers(home.db, Comparison)
    kept = find_answer(home.db, Comparison, listed.id)
    assert (kept.stopped, kept.verdict, len(kept.pairs)) == (True, "unsure", 2)

    phone.unplug()
    other = bench.add(speed=500)
    whole = api.resume(kept.id)
    assert (whole.stopped, len(whole.pairs), len(other.runs)) == (False, 6, 12)
    assert [bool(lap.marks) for lap in whole.laps] == [True] * len(kept.laps) + [False] * 12


def test_a_metric_that_the_model_lacks_is_refused_and_spoils_nothing(lab, home):
    with pytest.raises(InputError, match="not a language model"):
        api.compare("tiny", "tiny", pairs=6, metric="decode_tokens_per_s")
    assert coldlap("report").status == 0


def test_pruning_spares_the_programs_of_a_comparison(phone, home, exported):
    exported("tiny")
    removed = []
    phone.cues[2] = lambda: removed.append(prune(home, max_bytes=0))
    api.compare("tiny", "tiny", pool="phones", budget_s=0.01)
    assert (removed, len(prune(home, max_bytes=0))) == ([[]], 1)


def test_a_pool_that_takes_one_batch_gets_all_its_pairs(phone, lab, home, tmp_path, monkeypatch):
    kind = type(Lab(lab).pool("phones"))
    monkeypatch.setattr(kind, "abilities", PoolAbilities(more_laps=False))
    assert len(on_phones(lab, home, tmp_path, 1).pairs) == 12


def test_a_report_finds_a_commit_behind_any_number_of_comparisons(home, tmp_path):
    side = Side(label="a", workload=a_workload(tmp_path))
    slower = [Ratio(metric="latency_ms", ratio=2, low=2, high=2, verdict="slower", pairs=9)]
    known = {"pool": "phones", "device": a_result().unit, "margin": 0.01, "spent_s": 9}
    known |= {"a": side, "b": side, "deciding": ["latency_ms"], "comparisons": slower}
    with home.db.write():
        for at in range(202):
            when = {"ended_at": NOON + timedelta(hours=at), "labels": {"commit": f"c{at}x"}}
            save_answer(home.db, Comparison(id=str(at), **known, **when), ())
    assert report(home, "c0").slower == 1


@pytest.mark.parametrize(
    ("b", "words"),
    [
        ("tiny:xnnpack_q9", "Did you mean 'xnnpack_q8'"),
        ("tiny@android", "needs a Python environment"),
        ("tiny:", "does not name a program"),
        ("llama-spinquant", "Only one of"),
        ("gone@2.pte", "gone@2.pte"),
    ],
)
def test_a_wrong_side_is_refused_before_any_export(lab, home, b, words):
    with pytest.raises(InputError, match=words):
        api.compare("tiny", b)
    assert not (home.path / "programs").exists()


def test_a_margin_may_be_a_share_or_a_percentage_but_not_either():
    share = TypeAdapter(Share).validate_python
    assert [share(text) for text in ("2%", "2", "0.02", "0.5%")] == [0.02, 0.02, 0.02, 0.005]
    for text in ("0.5", "0", "nan", "200"):
        with pytest.raises(ValidationError):
            share(text)
