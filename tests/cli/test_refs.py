"""A commit is measured, not labelled: the commands and their flows, on a local repository."""

import json
from pathlib import Path

import pytest

from coldlap.store.results import iter_results
from coldlap.store.series import list_series, points_of
from tests.support.cli import coldlap
from tests.support.phones import add_pool
from tests.support.repository import slow_branch


@pytest.fixture
def commits(lab):
    add_pool(lab, iterations=5, warmup=2, runtime="source")
    return slow_branch(lab)


def test_a_slow_branch_is_built_and_called_slower_and_mains_series_is_untouched(
    bench, commits, home, exported
):
    exported("tiny")
    bench.add(speed=500)
    run = ["run", "tiny", "--pool", "phones", "--laps", 2, "--json"]
    [main] = coldlap(*run).json["results"]
    ran = coldlap(*run, "--ref", "pull/7/head").json
    [pull] = ran["results"]
    assert (main["build"]["commit"], pull["build"]["commit"]) == (commits.main, commits.pull)
    trends = {s.runtime: [p.id for p in points_of(home.db, s.id)] for s in list_series(home.db)}
    assert trends == {"source": [main["id"]], "source#pull/7/head": [pull["id"]]}
    record = json.loads(Path(ran["published"][0]["location"]).read_text().splitlines()[0])
    assert (record["head_branch"], record["head_sha"]) == ("pull/7/head", commits.pull)

    sides = ["tiny", "tiny@source#slow", "--pool", "phones", "--pairs", 6, "--margin", "10%"]
    found = coldlap("compare", *sides, "--json").json
    assert (found["verdict"], found["b"]["workload"]["build"]["commit"]) == ("slower", commits.slow)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (
            "run tiny --pool phones --ref 0123abc",
            "has no branch, tag or commit '0123abc'",
        ),
        (
            "run tiny --repo pytorch/executorch --branch pull/12345/head --commit 0123abc",
            "a label builds nothing",
        ),
        (
            "compare tiny tiny --pool phones --repo someone/executorch --commit 0123abc",
            "--ref 0123abc",
        ),
    ],
)
def test_a_commit_that_would_not_be_measured_is_refused_with_nothing_stored_or_uploaded(
    commits, home, arguments, reason
):
    refused = coldlap(*arguments.split())
    assert (refused.status, reason in " ".join(refused.err.split())) == (2, True), refused.err
    assert (list(iter_results(home.db)), list(home.path.glob("published/**/*.json"))) == ([], [])
