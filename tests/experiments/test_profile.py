import json
import platform

import pytest

from coldlap import api
from coldlap.core.errors import InputError, ProgramError
from coldlap.core.metric import Estimate
from coldlap.experiments.profile.answer import Profile, changes_between, grown_most, typical
from coldlap.runners.etdump import Place, Traced, iterations_in
from coldlap.store.answers import find_answer
from tests.support.cli import coldlap_here

SLOW = "aten::cumsum.out"


def test_a_planted_slow_operator_comes_first_with_its_module(sums, home, tmp_path):
    sums()
    found = coldlap_here("profile", "sums", "--laps=2", "--trace", tmp_path / "t", "--json").json
    first = found["operators"][0]
    assert (first["name"], first["delegated"], first["calls"]) == (SLOW, False, 4)
    assert sum(each["ms"] for each in found["operators"]) == pytest.approx(found["total_ms"])
    assert found["delegate_calls"] == 2
    assert found["between_delegates_ms"] > first["ms"] / 2
    modules = [each["module"] for each in found["instances"] if "itself" not in each["name"]]
    assert modules == ["first", "second", *["slow"] * 4, "last"]
    assert api.results() == []

    stored = find_answer(home.db, Profile, found["id"])
    assert f"Not delegated, {first['share']:.0%} of the time: {SLOW}." in stored.remarks[1]
    off = stored.but(latency_ms=Estimate(median=stored.total_ms / 1.5))
    assert "50 % more than the unprofiled latency" in off.remarks[0]

    _, whole, *spans = json.loads((tmp_path / "t").read_text())["traceEvents"]
    assert [each["name"] for each in spans].count(SLOW) == 4
    assert spans[-1]["ts"] + spans[-1]["dur"] == pytest.approx(whole["dur"])


def test_two_sides_over_ssh_show_what_grew(sums, lab, home, sshd, native_build):
    sums(), sums(sums=32), native_build(platform.machine()), sshd.add()
    pool = sshd.pool(lap_s=0, turns_s=0.05, keep_free_mb=0, max_drift=1000)
    (lab / "devices/board.yaml").write_text(json.dumps(pool))
    found = api.profile("sums", "sums", params_b={"sums": 32}, pool="board", laps=2)
    assert [side.operators[0].name for side in found.sides] == [SLOW, SLOW]
    grown = found.changes[0]
    assert (grown.name, grown.b_ms > 2 * grown.a_ms) == (SLOW, True)
    assert grown.low <= grown.ms <= grown.high


def test_a_slower_verdict_names_the_operator_that_grew(sums, lab, home):
    sums(), sums(sums=32)
    assert api.compare("sums", "sums", params_b={"sums": 32}, pairs=6).operators[0].operator == SLOW


def test_a_language_model_is_profiled_by_generation(exported, lab, home):
    exported("llama-bf16", "xnnpack_8da4w_basic")
    params = {"prompt_tokens": 1, "new_tokens": 3}
    found = api.profile("llama-bf16:xnnpack_8da4w_basic", params=params, laps=1)
    assert min(each.calls for each in found.instances) == 3


def test_a_stock_runner_is_refused_before_any_work(lab, home):
    with pytest.raises(InputError, match=r"executor_runner .* gives no profile"):
        api.profile("tiny@android", pool="adb")


def test_a_damaged_etdump_is_refused():
    with pytest.raises(ProgramError, match="damaged"):
        iterations_in(b"\xff" * 9, {})


def lap(**times_ms):
    places = {Place(0, name, False): ms for name, ms in times_ms.items()}
    return Traced(places, dict.fromkeys(places, 1), 0, 0)


def test_an_interrupted_iteration_does_not_move_a_laps_figure():
    assert typical([lap(add=1), lap(add=90), lap(add=1)]) == lap(add=1)


def test_only_operators_with_a_real_share_of_the_growth_are_named():
    a = [lap(conv=5, add=1, pool=2, gone=9)] * 6
    b = [lap(conv=5.5, add=1.01, pool=1, copy=2)] * 6
    changes = changes_between(a, b)
    verdicts = {
        "copy": "slower",
        "conv": "slower",
        "add": "same",
        "pool": "faster",
        "gone": "faster",
    }
    assert [(each.name, each.verdict) for each in changes] == list(verdicts.items())
    named = [(each.operator, each.a_ms, each.b_ms) for each in grown_most(changes)]
    assert named == [("copy", 0, 2), ("conv", 5, 5.5)]
