import json
from datetime import timedelta
from pathlib import Path

import pytest

from coldlap.core.program import Program
from coldlap.experiments.confirm import confirm_changes
from coldlap.export.make import quality_of
from coldlap.judge.ratios import quality_ratio
from coldlap.orchestrate.alerts import alert
from coldlap.output.results import rows_of
from coldlap.output.v3 import files_for
from coldlap.store.changes import acknowledge, find_changes
from coldlap.store.results import save_results
from tests.support.results import NOON, a_result


def scored(scores, metric="top1", samples="a"):
    return Program(
        path=Path("model.pte"),
        sha256=f"{hash(tuple(scores)):x}",
        bytes=1,
        weights="seeded",
        quality=quality_of(metric, scores),
        evaluation_sha256=samples,
    )


def agreeing(count, **fields):
    return scored([1] * count + [0] * (100 - count), **fields)


def test_a_drop_in_quality_is_a_regression_that_is_alerted_once(home):
    programs = [agreeing(96), agreeing(94), agreeing(94), agreeing(70), agreeing(70)]
    results = [
        a_result(program=program, ended_at=NOON + timedelta(hours=hour))
        for hour, program in enumerate(programs)
    ]
    save_results(home.db, results)
    told = []
    for _ in range(2):
        (change,) = confirm_changes(None, home)
        alert(home, lambda *message: told.append(message) or True)
    assert (change.result, change.is_open_regression) == (results[3].id, True)
    ((subject, body),) = told
    assert subject.startswith("Lower quality: mv3 xnnpack_q8")
    assert "from top1 0.940" in body
    assert "to top1 0.700" in body
    acknowledge(home, change.id, by="me")
    assert [each.is_open_regression for each in find_changes(home)] == [False]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (agreeing(70), agreeing(95), "faster"),
        (agreeing(95), agreeing(70, samples="others"), None),
        (scored([-1.0, -1.1] * 9, "minus_loss"), scored([-2.0, -2.1] * 9, "minus_loss"), "slower"),
        (scored([130, 131] * 9, "sqnr"), scored([120, 121] * 9, "sqnr"), None),
        (scored([1 - 1e-7] * 9, "cosine"), scored([1 - 1e-6] * 9, "cosine"), "same"),
    ],
)
def test_only_a_real_difference_on_the_same_samples_counts(old, new, verdict):
    ratio = quality_ratio(old, new)
    assert (ratio and ratio.verdict) == verdict


def test_tables_and_records_show_quality_and_noise():
    result = a_result(program=agreeing(90).but(calibration="noise"))
    said = "top1 0.900 (0.826–0.945), calibrated on noise"
    assert [row["quality"] for row in rows_of([result, a_result()])] == [said, "-"]
    (records,) = files_for(result).values()
    assert json.dumps(said).encode() in records
