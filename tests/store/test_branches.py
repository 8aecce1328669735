from datetime import timedelta
from itertools import count

import pytest

from coldlap.core.metric import Estimate
from coldlap.core.request import Labels
from coldlap.core.runtime import Build
from coldlap.imports.files import import_files
from coldlap.imports.source import Hints
from coldlap.output.report import report
from coldlap.output.results import as_csv
from coldlap.store.changes import find_changes
from coldlap.store.home import Home
from coldlap.store.results import save_results
from coldlap.store.series import list_series, newest_points, points_of
from tests.support.results import NOON, a_result


@pytest.fixture
def measured(any_home):
    hours = count()

    def measured(ms, branch=None, commit=None, build=None):
        at = next(hours)
        ms *= 1 + at % 3 / 1000
        result = a_result(
            run=f"run {at}",
            ended_at=NOON + timedelta(hours=at),
            metrics={"latency_ms": Estimate(median=ms, low=ms * 0.999, high=ms * 1.001)},
            build=build or Build(name="android", sha256=commit or "old", path="."),
            labels=Labels(repo="me/app", branch=branch, commit=commit),
        )
        save_results(any_home.db, [result])
        return result

    return measured


def test_another_branch_stays_out_of_the_trend_and_is_still_held_against_it(any_home, measured):
    main = [measured(10, branch) for branch in [None, "main", "refs/heads/main"] * 4]
    slow = measured(15, "feature", "abc123")
    [series] = list_series(any_home.db)
    assert (series.last_result, series.last_trusted_result) == (main[-1].id, main[-1].id)
    for points in (
        points_of(any_home.db, series.id),
        *newest_points(any_home.db, [series.id], 99).values(),
    ):
        assert [point.id for point in points] == [each.id for each in main]
    assert find_changes(any_home) == []
    assert [change.result for change in report(any_home, "abc123").unconfirmed] == [slow.id]


def test_a_series_that_began_on_a_branch_of_any_name_goes_on_following_it(any_home, measured):
    results = [measured(10, branch) for branch in ("develop", "fix", None, "develop")]
    points = points_of(any_home.db, results[0].series)
    assert [point.id for point in points] == [each.id for each in (results[0], *results[2:])]


@pytest.mark.parametrize(("other", "main"), [("feature", "main"), ("pull/7/head", None)])
def test_a_branch_that_was_measured_before_main_leaves_the_trend(any_home, measured, other, main):
    results = [measured(10, branch) for branch in (other, main, other, main)]
    points = points_of(any_home.db, results[0].series)
    assert [point.id for point in points] == [results[1].id, results[3].id]


def test_an_older_commit_that_is_measured_again_does_not_shift_the_blame(any_home, measured):
    fast, slow = (Build(name="android", sha256=name, path=".") for name in ("fast", "slow"))
    for commit, build in zip("abac", (fast, slow, fast, slow), strict=True):
        measured(10 if build is fast else 30, "main", commit, build)
    (change,) = find_changes(any_home)
    assert (change.commit, "commit: a -> b" in change.details) == ("b", True)
    assert change.note == "c has the same program and runtime, byte for byte."


@pytest.mark.parametrize("branches", [("main", "pull/7/head", "fix"), ("pull/7/head", "main")])
def test_other_branches_stay_out_of_the_trend_through_csv(any_home, measured, tmp_path, branches):
    results = {branch: measured(10, branch).but(runner="python") for branch in branches}
    (tmp_path / "all.csv").write_text(as_csv(results.values()))
    import_files(other := Home(tmp_path / "other"), [tmp_path / "all.csv"], Hints())
    (series,) = list_series(other.db)
    assert [point.id for point in points_of(other.db, series.id)] == [results["main"].id]
    assert series.last_result == results["main"].id
