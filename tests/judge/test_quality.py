from random import Random

import pytest

from coldlap.core.quality import Scores
from coldlap.core.requirement import Requirement
from coldlap.judge.quality import change_between, paired, quality_of
from coldlap.judge.requirements import check
from tests.support.results import a_program


def scores(values, metric="accuracy", first=0, **fields):
    names = [str(at) for at in range(first, first + len(values))]
    usual = {"sha256": str(names), "definition": metric, "names": names, "fingerprints": names}
    return Scores(**usual | fields, metric=metric, scores=values)


def times_called_worse(samples, lost, gained, tries=400):
    chance, called = Random(0), 0
    for _ in range(tries):
        draws = [chance.random() for _ in range(samples)]
        a, b = [d >= gained for d in draws], [d < 1 - lost for d in draws]
        called += paired("accuracy", [""] * samples, a, b).verdict == "worse"
    return called / tries


@pytest.mark.parametrize(("samples", "share"), [(30, 0.1), (200, 0.01), (200, 0.1)])
def test_quality_that_did_not_change_is_seldom_called_worse(samples, share):
    assert times_called_worse(samples, share, share) <= 0.05


def test_8_percent_lost_and_1_percent_gained_is_found_on_200_samples():
    assert times_called_worse(200, 0.08, 0.01) >= 0.85


def test_a_loss_is_stated_in_points_with_its_samples_and_may_be_accepted():
    a, b = scores([1] * 56 + [0] * 4), scores([1] * 48 + [0] * 12)
    found = change_between(a, b)
    assert (found.verdict, found.changed) == ("worse", tuple(map(str, range(48, 56))))
    assert found.size.startswith("accuracy -13.3 points (-")
    assert change_between(a, b, accepted_loss=0.15).verdict == "same"
    assert change_between(b, a).verdict == "better"


def test_an_agreement_is_paired_on_the_samples_that_both_have_and_labels_overrule_it():
    old = scores([0.95, 0.96] * 10, "cosine", needs_reference=True)
    new = scores([0.79, 0.8] * 10 + [1], "cosine", needs_reference=True)
    assert (change_between(old, new).verdict, change_between(old, new).samples) == ("worse", 20)
    assert change_between(scores([1] * 20), scores([0] * 21)) is None
    right, wrong = (old.but(accuracies=[each] * 20) for each in (1, 0))
    assert change_between(right, wrong).metric == "accuracy"


@pytest.mark.parametrize(
    ("metric", "old", "new", "verdict"),
    [
        ("minus_loss", [-1.0, -1.1], [-2.0, -2.2], "worse"),
        ("sqnr", [130, 131], [120, 121], "same"),
        ("sqnr", [30, 31], [29, 30], "same"),
        ("cosine", [1 - 1e-7] * 2, [1 - 1e-6] * 2, "same"),
    ],
)
def test_only_a_difference_that_matters_counts(metric, old, new, verdict):
    assert change_between(scores(old * 9, metric), scores(new * 9, metric)).verdict == verdict


@pytest.mark.parametrize(
    ("lost", "holds", "advice"), [(0, True, "About 2"), (1, False, "59 of 60")]
)
def test_the_loss_against_float_is_paired(lost, holds, advice):
    floats = [1] * 50 + [0] * 10
    quality = quality_of(scores([0] * lost + floats[lost:], reference_scores=floats))
    found = check(Requirement.parse("quality_loss<=1%"), {}, 0, a_program(quality=quality))
    assert (found.holds, found.estimate.median) == (holds, pytest.approx(lost / 60))
    assert advice in found.advice
