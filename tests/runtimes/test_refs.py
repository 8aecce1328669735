import pytest

from coldlap.core.errors import InputError
from coldlap.core.request import Labels
from coldlap.core.runtime import RuntimeSpec
from coldlap.lab.lab import Lab
from coldlap.lab.runtimes import require_true
from coldlap.runtimes.builds import commit_of
from tests.support.repository import slow_branch


def test_a_runtime_is_asked_for_a_branch_a_pull_request_or_a_commit(lab, home):
    commits = slow_branch(lab)
    asked = [commits.older[:8], "main", "refs/heads/slow", "pull/7/head", commits.pull]
    specs = [Lab(lab).runtime(f"source#{ref}") for ref in asked]
    assert [commit_of(spec, home) for spec in specs] == [*commits, commits.pull]
    assert [spec.name for spec in specs[1:3]] == ["source", "source#slow"]


def test_without_refs_only_its_own_branch_is_built_by_name_or_by_hash(lab, home):
    commits = slow_branch(lab, refs=())
    assert commit_of(Lab(lab).runtime("source#main~1"), home) == commits.older
    for ref in ("slow", commits.slow[:10], "pull/7/head", commits.pull):
        with pytest.raises(InputError, match="list it under refs"):
            commit_of(Lab(lab).runtime(f"source#{ref}"), home)


def test_a_star_allows_a_commit_that_no_branch_has(lab, home):
    commits = slow_branch(lab, refs=["*"])
    assert commit_of(Lab(lab).runtime(f"source#{commits.pull}"), home) == commits.pull


def test_what_does_not_exist_or_is_no_ref_is_refused(lab, home):
    slow_branch(lab, refs=["*"])
    reasons = dict.fromkeys(["fast", "pull/8/head", "abc1234", "f" * 40], "has no branch, tag")
    reasons |= dict.fromkeys(
        ["", "--upload-pack=x", "a b", "$(x)"], "is not a branch, pull request"
    )
    for ref, reason in reasons.items():
        with pytest.raises(InputError, match=reason):
            commit_of(Lab(lab).runtime(f"source#{ref}"), home)
    with pytest.raises(InputError, match="installed follows no repository"):
        Lab(lab).runtime("installed#main")


FORK = RuntimeSpec(name="fork", repository="git@example.org:Me/ET.git", build="true")
RELEASE = RuntimeSpec(name="1.6.0", release="1.6.0")
COMMIT = "abc123" + "0" * 34


@pytest.mark.parametrize(
    ("spec", "labels"),
    [
        (RELEASE, {"repo": "pytorch/executorch", "commit": "def456"}),
        (RELEASE, {"repo": "https://github.com/PyTorch/ExecuTorch.git", "commit": "def456"}),
        (FORK, {"repo": "me/et", "commit": "def456"}),
        (FORK, {"repo": "me/et", "branch": "pull/12345/head"}),
        (FORK.at("fix"), {"repo": "pytorch/executorch", "branch": "main"}),
    ],
)
def test_a_label_that_contradicts_the_build_is_refused_unless_its_commit_is_unknown(spec, labels):
    with pytest.raises(InputError, match=r"is its commit abc123.*--ref"):
        require_true(Labels(**labels), spec, COMMIT, "1.6.0")
    require_true(Labels(**labels), spec, None)


@pytest.mark.parametrize(
    ("spec", "labels"),
    [
        (RELEASE, {"repo": "pytorch/executorch", "branch": "release/1.6", "commit": "ABC123"}),
        (RELEASE, {"repo": "pytorch/executorch", "commit": "v1.6.0"}),
        (RELEASE, {"repo": "me/app", "commit": "def456"}),
        (RELEASE, {"commit": "def456"}),
        (FORK.at("pull/1/head"), {"repo": "me/et", "branch": "refs/pull/1/head"}),
        (FORK.at("abc123"), {"repo": "me/et", "branch": "fix"}),
    ],
)
def test_true_labels_and_those_of_another_repository_stand(spec, labels):
    assert require_true(Labels(**labels), spec, COMMIT, "1.6.0") is None
