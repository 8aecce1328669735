"""A local git repository of simulated runners, with a slowdown planted outside its main branch."""

import json
import subprocess
from typing import NamedTuple

from tests.sim.phone import make_runtime


class Commits(NamedTuple):
    older: str
    main: str
    slow: str
    """The branch `slow`, half as slow again as main."""
    pull: str
    """Only in `refs/pull/7/head`, as from a fork, and twice as slow as main."""


def slow_branch(lab, refs=("slow", "pull/*/head"), name="source"):
    """Gives the lab a runtime that follows the repository, which it makes beside the lab."""
    folder = lab.parent / "someone" / "executorch"
    folder.mkdir(parents=True)

    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        return subprocess.check_output(["git", *who, *words], cwd=folder, text=True).strip()

    def commit(slowdown):
        make_runtime(folder / "out", slowdown)
        git("add", ".")
        git("commit", "--quiet", "--message", f"Run at {slowdown}")
        return git("rev-parse", "HEAD")

    git("init", "--quiet", "--initial-branch", "main")
    older, main = commit(1.001), commit(1)
    git("checkout", "--quiet", "-b", "slow")
    slow = commit(1.5)
    git("checkout", "--quiet", "--detach", "main")
    git("update-ref", "refs/pull/7/head", pull := commit(2))
    git("checkout", "--quiet", "main")
    runtime = {"repository": str(folder), "build": 'cp out/* "$COLDLAP_OUT"', "refs": refs}
    (lab / f"runtimes/{name}.yaml").write_text(json.dumps(runtime))
    return Commits(older, main, slow, pull)
