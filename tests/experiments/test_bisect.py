import subprocess

import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.experiments.base import experiment_named
from coldlap.orchestrate.flows import flow_of
from tests.sim.phone import make_runtime
from tests.support.cli import coldlap

QUICK = {"model": "tiny", "pool": "phones", "pairs": 6, "margin": 0.05}


def add_runtimes(lab, **slowdowns):
    for name, slowdown in slowdowns.items():
        make_runtime(lab / name, slowdown or 1, logs_to="stderr" if slowdown else "nowhere")
        (lab / f"runtimes/{name}.yaml").write_text(f"folder: {name}")
    return tuple(slowdowns)


def test_a_commit_that_does_not_build_is_stepped_round(phone, lab, exported, tmp_path):
    exported("tiny")
    git = ["git", "-C", tmp_path / "source", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for at, slowdown in enumerate([1, 1, None, 1, 1.3, 1.3]):
        make_runtime(tmp_path / "source/out", slowdown or 1)
        (tmp_path / "source/status").write_text("0" if slowdown else "1")
        for words in (
            ["init"],
            ["add", "."],
            ["commit", "--allow-empty", "-m", "."],
            ["tag", f"v{at}"],
        ):
            subprocess.run([*git, *words], check=True, capture_output=True)
    (lab / "runtimes/source.yaml").write_text(f"repository: {tmp_path}/source\nbuild: 'false'")

    build = 'cp out/* "$COLDLAP_OUT"; exit "$(cat status)"'
    arguments = ["--commits", "v0..v5", "--build", build, "--pool", "phones", "--pairs", 6]
    done = coldlap("bisect", "tiny@source", *arguments, "--fail-if-slower", "--json")
    commits = subprocess.check_output([*git, "rev-parse", "v2", "v4"], text=True).split()
    assert (done.status, done.json["first_slow"], done.json["undecided"]) == (3, commits[1], [])
    assert [step["candidate"] for step in done.json["steps"] if step["skipped"]] == commits[:1]


def test_a_runtime_that_does_not_run_is_named_as_a_possible_culprit(phone, lab, home, exported):
    exported("tiny")
    runtimes = add_runtimes(lab, r0=None, r1=1, r2=None, r3=1.3, r4=None)
    found = api.experiment("bisect", runtimes=runtimes, **QUICK)
    assert (found.last_good, found.undecided, found.first_slow) == ("r1", ("r2",), "r3")


def test_ends_that_measure_the_same_name_no_culprit(phone, lab, home, exported):
    exported("tiny")
    runtimes = add_runtimes(lab, r1=1, r2=1.5, r3=1)
    found = api.experiment("bisect", runtimes=runtimes, **QUICK)
    assert (found.verdict, found.first_slow) == ("same", None)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "Give MODEL with"),
        ({"runtimes": ["installed"]}, "takes two"),
        ({"runtimes": ["installed", "instaled"]}, "Did you mean 'installed'"),
        ({"commits": "v1"}, "OLD..NEW"),
        ({"commits": "v1..v2"}, "has no repository"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_built(lab, home, fields, words):
    with pytest.raises(InputError, match=words):
        api.experiment("bisect", model="tiny", **fields)


def test_an_end_that_was_not_measured_does_not_pass_the_gate(phone, lab, exported):
    exported("tiny")
    runtimes = ",".join(add_runtimes(lab, r1=1, r2=1, r3=None))
    rule = ["--pool", "phones", "--pairs", 6, "--margin", "5%", "--fail-if-slower", "--json"]
    done = coldlap("bisect", "tiny", "--runtime", runtimes, *rule)
    assert (done.status, done.json["first_slow"], done.json["undecided"]) == (1, None, ["r3"])


def test_no_flow_takes_commits_or_a_command_to_build():
    taken = flow_of(experiment_named("bisect")).parameters.properties
    assert {"runtimes", "commits", "build"} & taken.keys() == {"runtimes"}
