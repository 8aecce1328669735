import json
from datetime import timedelta

from coldlap.experiments.confirm import confirm_changes
from coldlap.judge.quality import quality_of
from coldlap.lab.lab import Lab
from coldlap.orchestrate.alerts import alert
from coldlap.output.results import rows_of
from coldlap.output.v3 import files_for
from coldlap.store.changes import acknowledge, find_changes
from coldlap.store.results import save_results
from tests.judge.test_quality import scores
from tests.support.results import NOON, a_program, a_result


def scored(values):
    """A program whose samples' scores are gone, as an earlier release left it."""
    quality = quality_of(scores(values, "top1"))
    return a_program(sha256=f"{hash(tuple(values)):x}", quality=quality, evaluation_sha256="a")


def agreeing(count):
    return scored([1] * count + [0] * (100 - count))


def test_a_drop_in_quality_is_a_regression_that_is_alerted_once(home):
    programs = [agreeing(96), agreeing(94), agreeing(94), agreeing(70), agreeing(70)]
    results = [
        a_result(program=program, ended_at=NOON + timedelta(hours=hour))
        for hour, program in enumerate(programs)
    ]
    save_results(home.db, results)
    told = []
    for _ in range(2):
        (change,) = confirm_changes(Lab.open(), home)
        alert(home, lambda *message: told.append(message) or True)
    assert (change.result, change.is_open_regression) == (results[3].id, True)
    ((subject, body),) = told
    assert subject.startswith("Lower quality: mv3 xnnpack_q8")
    assert "top1 -24.0 points" in subject
    assert "from 0.940 to 0.700" in body
    acknowledge(home, change.id, by="me")
    assert [each.is_open_regression for each in find_changes(home)] == [False]


def test_tables_and_records_show_quality_and_noise():
    result = a_result(program=agreeing(90).but(calibration="noise"))
    said = "top1 0.900 (0.826–0.945), calibrated on noise"
    assert [row["quality"] for row in rows_of([result, a_result()])] == [said, "-"]
    (records,) = files_for(result).values()
    assert json.dumps(said).encode() in records
