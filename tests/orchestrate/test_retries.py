from datetime import timedelta

import pytest

from coldlap.core.errors import DeviceError, InputError, ProgramError, WaitExpiredError
from coldlap.measure.record import failure
from coldlap.orchestrate.retries import DELAYS_S, progress_labels, retry_delay_s
from coldlap.system.clock import now
from tests.support.results import a_result


def a_run(state="CRASHED", age=timedelta(0), **changes):
    labels = {"coldlap.process": "1@here"} | changes.pop("labels", {})
    usual = {"work_pool_name": "coldlap", "tags": [], "run_count": 1, "labels": labels}
    ended = {"state_type": state, "state": {"timestamp": (now() - age).isoformat()}}
    return usual | ended | changes


def test_a_lost_run_is_retried_a_bounded_number_of_times():
    counts = range(len(DELAYS_S) + 2)
    delays = [retry_delay_s(a_run(labels={"coldlap.retries": n})) for n in counts]
    assert delays == [*DELAYS_S, None, None]
    assert retry_delay_s(a_run("FAILED", labels={"coldlap.retryable": True})) == DELAYS_S[0]
    assert retry_delay_s(a_run(run_count=0) | {"labels": {}}) == DELAYS_S[0]


def test_retries_are_counted_from_the_last_try_that_measured_a_job():
    labels = {"coldlap.retries": len(DELAYS_S), "coldlap.measured": 2}
    stuck, going = (labels | progress_labels(labels, measured) for measured in (2, 3))
    assert retry_delay_s(a_run(labels=stuck)) is None
    assert retry_delay_s(a_run(labels=going)) == DELAYS_S[1]
    assert going["coldlap.measured"] == 3


@pytest.mark.parametrize(
    "run",
    [
        a_run("FAILED", labels={"coldlap.retryable": False}),
        a_run("CANCELLED", labels={"coldlap.retryable": True}),
        a_run(tags=["pool-part"]),
        a_run(work_pool_name=None),
        a_run(age=timedelta(hours=2)),
        a_run() | {"labels": {}},
    ],
    ids=["hopeless", "cancelled", "a child", "a command's", "old", "cannot resume"],
)
def test_other_runs_are_left_as_they_ended(run):
    assert retry_delay_s(run) is None


def test_only_a_fault_that_may_pass_makes_a_result_retryable():
    passing = ["The process died.", DeviceError("unplugged"), OSError("disk full")]
    lasting = [ProgramError("bad"), InputError("no runtime"), WaitExpiredError("hot"), KeyError()]
    found = [failure(a_result(), cause).retryable for cause in passing + lasting]
    assert found == [True] * 3 + [False] * 4
