"""The GitHub Action's script, with the real coldlap and a stand-in for `gh`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.phones import add_pool
from tests.support.repository import slow_branch

ROOT = Path(__file__).parents[1]
GH = """
import json, os, sys
from pathlib import Path

store, words = Path(sys.argv[0]).with_name("comments.json"), sys.argv[1:]
comments = json.loads(store.read_text())
if words == ["pr", "view", "7", "--repo", "me/app", "--json", "comments"]:
    print(json.dumps({"comments": comments}))
    sys.exit()
if os.environ["GH_TOKEN"] != "may-write":
    sys.exit("gh: Resource not accessible by integration (HTTP 403)")
if words[:4] == ["api", "--method", "POST", "repos/me/app/issues/7/comments"]:
    url = f"https://github.com/me/app/pull/7#issuecomment-{len(comments)}"
    comments.append({"url": url, "viewerDidAuthor": True, **json.load(sys.stdin)})
else:
    assert words[:3] == ["api", "--method", "PATCH"]
    comments[int(words[3].removeprefix("repos/me/app/issues/comments/"))] |= json.load(sys.stdin)
store.write_text(json.dumps(comments))
"""
THEIRS = {"url": "#issuecomment-0", "viewerDidAuthor": False, "body": "<!-- coldlap latency -->\n"}


@pytest.fixture
def action(lab, tmp_path):
    """Runs the action's last step as GitHub does. Gives its outcome and the comments."""
    (tools := tmp_path / "bin").mkdir()
    (tools / "gh").write_text(f"#!{sys.executable}{GH}")
    (tools / "gh").chmod(0o755)
    (tools / "comments.json").write_text(json.dumps([THEIRS]))
    event = {"pull_request": {"number": 7, "head": {"sha": "abc1234"}}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    declared = YAML(typ="safe").load(ROOT / "action.yml")

    def action(**given):
        inputs = {name: each.get("default") for name, each in declared["inputs"].items()}
        env = {
            "INPUTS": json.dumps(inputs | {"github-token": "may-write"} | given),
            "PATH": os.pathsep.join(
                [str(tools), str(Path(sys.executable).parent), os.environ["PATH"]]
            ),
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
            "GITHUB_REPOSITORY": "me/app",
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        }
        step = ["bash", "-ec", declared["runs"]["steps"][-1]["run"]]
        done = subprocess.run(step, env=os.environ | env, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done, json.loads((tools / "comments.json").read_text())

    return action


def test_a_slow_pull_request_fails_and_its_one_comment_follows_each_run(
    action, bench, lab, exported, tmp_path
):
    exported("tiny")
    slow_branch(lab)
    add_pool(
        lab,
        iterations=5,
        warmup=2,
        sampling={"min_laps": 2, "max_laps": 2, "trust_within": 1e99, "max_slowdown": 1000},
    )
    bench.add(speed=500)
    sides = {"base": "tiny@source", "head": "tiny@source#pull/7/head", "pool": "phones"}
    done, [theirs, ours] = action(**sides, pairs="6", require="size_mb<100\n\nsize_mb<0.000001\n")
    assert done.returncode == 3, done.stderr
    _, verdict, _, fold, *_ = ours["body"].splitlines()
    assert verdict == "**coldlap failed:** slower; requirements: 1 broken"
    assert (fold[:9], "size_mb is" in ours["body"]) == ("<details>", True)
    assert ours["body"].endswith((tmp_path / "summary.md").read_text())

    done, [theirs, ours] = action(**sides | {"head": "tiny@source#pull/8/head"})
    assert (done.returncode, theirs, "slower" in ours["body"]) == (2, THEIRS, False)
    assert "has no branch, tag or commit" in ours["body"]


@pytest.mark.slow
def test_a_token_that_may_not_comment_gives_a_warning_and_inputs_stay_text(action, tmp_path):
    side = f"$(touch {tmp_path}/ran)"
    done, comments = action(base=side, head="--help", **{"github-token": "from-a-fork"})
    assert (done.returncode, comments, (tmp_path / "ran").exists()) == (2, [THEIRS], False)
    assert "::warning::The comment could not be written" in done.stdout


def test_a_cancelled_job_tells_coldlap_and_waits_for_it(action, tmp_path):
    (tmp_path / "bin/coldlap").write_text(
        f"#!/bin/sh\ntrap 'sleep 0.3; touch {tmp_path}/stopped; exit 130' TERM\n"
        "kill -s INT $PPID\nwhile :; do sleep 0.1; done\n"
    )
    (tmp_path / "bin/coldlap").chmod(0o755)
    done, comments = action(base="a.pte", head="b.pte")
    assert (done.returncode, (tmp_path / "stopped").exists(), comments) == (130, True, [THEIRS])


@pytest.mark.slow
def test_a_paid_pool_is_refused_where_the_store_does_not_last(action):
    done, [_, ours] = action(base="tiny", head="tiny", pool="google_pixel_8_public")
    assert (done.returncode, "no lasting store" in ours["body"]) == (2, True)
