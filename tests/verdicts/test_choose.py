import pytest

from coldlap.core.choice import Aim
from coldlap.core.errors import InputError
from coldlap.core.job import Request
from coldlap.lab.lab import Lab
from coldlap.steps.choose import choose
from coldlap.store.choices import find_choice


def chosen(lab, home, metric=None, **asked):
    return choose(Lab(lab), home, Request(models=["tiny"], **asked), Aim(metric=metric))


def test_real_programs_race_on_the_host(exported, lab, home):
    exported("tiny"), exported("tiny", layers=4)
    found = chosen(lab, home, configs=["xnnpack_fp32"], params={"layers": [4, 2]})
    assert (found.best.params["layers"], found.best.finalist, found.best.frontier) == (
        2,
        True,
        True,
    )
    assert found.answer.startswith("On host, ship xnnpack_fp32 layers=2: latency ")
    assert found.pools[0].lead.ratio > 1.3
    assert find_choice(home.db, found.id) == found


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
    monkeypatch.setattr("coldlap.measure.race.FINAL_ROUNDS", 1)
    exported("tiny"), exported("tiny", "xnnpack_q8")
    (lab / "devices/others.yaml").write_text((lab / "devices/phones.yaml").read_text())
    phone.cues[1] = "abort"
    found = chosen(lab, home, "size_mb", pools=["phones", "others"])
    (crashed,) = (each for each in found.candidates if each.failed)
    assert (crashed.pool, "Missing operator" in crashed.ruled_out) == ("phones", True)
    assert f"1 candidate failed: {crashed.name}" in found.pools[0].answer
    assert all("(simulated), ship " in each.answer for each in found.pools)
    assert found.best.name == found.pools[0].best.name != crashed.name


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
