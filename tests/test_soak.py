"""A short soak, and proof that each of its checks can fail."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.soak.checks import CHECKS, RECOVERY, Evidence, PaidRun, PhoneTruth, breaches
from benchmarks.soak.faults import WEIGHTS
from coldlap.core.lease import Lease
from coldlap.output.v3 import files_for
from tests.sim.phone.bench import NEEDS
from tests.support.programs import require
from tests.support.results import a_result

RESULT = a_result()
FIRST, SECOND = (
    Lease(token=n, device="A1", holder="a job", started_at=n, expires_at=9, ended_at=n + 0.5)
    for n in (1, 2)
)
SOUND = Evidence(
    planned={RESULT.id},
    hit={RESULT.id},
    results=[RESULT],
    open_jobs=[],
    flow_runs=[{"id": "told", "state_type": "CRASHED", "tags": []}],
    notifications="told",
    writes=Counter(files_for(RESULT).keys()),
    uploads=files_for(RESULT),
    leases=[FIRST, SECOND],
    phones=[PhoneTruth("A1", [1, 1, 2], {}, 0)],
    paid_runs=[PaidRun("paid", False, 3.5, 3.5)],
)


def test_every_kind_of_fault_once_leaves_all_checks_holding():
    for program in (*NEEDS, "initdb", "minio", "/usr/sbin/sshd"):
        require(program, "see docs/contributing.md")
    argv = [sys.executable, "-m", "benchmarks.soak", "--faults", str(len(WEIGHTS)), "--seed", "1"]
    done = subprocess.run(argv, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    # Of so few jobs, one paid run that was lost is more than 5 %, so the share is not held here.
    assert report["breaches"] | {RECOVERY: []} == {name: [] for name in CHECKS}, done.stderr
    assert report["hit_and_measured"] > report["hit"] / 2, report
    assert report["results"]["trusted"]
    assert report["paid_runs"]


@pytest.mark.parametrize(
    ("check", "spoilt"),
    [
        (0, {"planned": {RESULT.id, "lost"}}),
        (0, {"planned": set()}),
        (0, {"open_jobs": [RESULT.id]}),
        (0, {"notifications": ""}),
        (0, {"flow_runs": [{"id": "stuck", "state_type": "PENDING"}]}),
        (1, {"writes": SOUND.writes + SOUND.writes}),
        (1, {"uploads": {}}),
        (1, {"results": [RESULT.but(trusted=False)]}),
        (2, {"leases": [FIRST.but(ended_at=None), SECOND]}),
        (2, {"phones": [PhoneTruth("A1", [1, 2, 1], {}, 0)]}),
        (3, {"phones": [PhoneTruth("A1", [], {"policy0/scaling_governor": "userspace"}, 0)]}),
        (3, {"phones": [PhoneTruth("A1", [], {}, 1)]}),
        (4, {"paid_runs": [PaidRun("paid", True, 3.5, None)]}),
        (4, {"paid_runs": [PaidRun("paid", False, 3.5, None)]}),
        (5, {"paid_runs": SOUND.paid_runs * 2}),
        (6, {"hit": {RESULT.id, "another"}}),
        (
            7,
            {
                "flow_runs": [{"id": "c", "state_type": "COMPLETED"}],
                "experiments": {"c": ("compare", False)},
            },
        ),
    ],
)
def test_each_breach_fails_its_own_check_and_no_other(check, spoilt):
    found = breaches(SOUND._replace(**spoilt))
    assert [at for at, each in enumerate(found.values()) if each] == [check]
