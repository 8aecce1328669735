from datetime import timedelta
from unittest.mock import Mock

import pytest
from prefect.exceptions import Abort

from coldlap.core.errors import DeviceError, InputError, ProgramError, WaitExpiredError
from coldlap.measure.record import failure
from coldlap.orchestrate.context import await_turn, progress_labels
from coldlap.orchestrate.rest import FlowRun
from coldlap.orchestrate.runs import RETRY_DELAYS_S as DELAYS_S
from coldlap.orchestrate.runs import retry_delay_s
from coldlap.system.clock import now
from tests.support.results import a_result


def a_run(state="CRASHED", age=timedelta(0), **changes):
    labels = {"coldlap.process": "1@here"} | changes.pop("labels", {})
    usual = {"work_pool_name": "coldlap", "tags": [], "run_count": 1, "labels": labels}
    times = {"state": {"type": state, "timestamp": now() - age}, "expected_start_time": now() - age}
    return FlowRun(id=str(age), name="a run", flow_id="flow", **usual | times | changes)


def test_a_lost_run_is_retried_a_bounded_number_of_times():
    counts = range(len(DELAYS_S) + 2)
    delays = [retry_delay_s(a_run(labels={"coldlap.retries": n})) for n in counts]
    assert delays == [*DELAYS_S, None, None]
    assert retry_delay_s(a_run("FAILED", labels={"coldlap.retryable": True})) == DELAYS_S[0]
    assert retry_delay_s(a_run(run_count=0).but(labels={})) == DELAYS_S[0]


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
        a_run().but(labels={}),
    ],
    ids=["hopeless", "cancelled", "a child", "a command's", "old", "cannot resume"],
)
def test_other_runs_are_left_as_they_ended(run):
    assert retry_delay_s(run) is None


def test_a_scheduled_run_waits_for_the_one_before_and_is_skipped_if_a_third_falls_due(monkeypatch):
    monkeypatch.setattr("coldlap.orchestrate.context.pause", waited := Mock())
    first, second, third = (
        a_run(state, timedelta(minutes=ago), auto_scheduled=True, run_count=int(ago > 1))
        for state, ago in (("RUNNING", 3), ("RUNNING", 2), ("SCHEDULED", 1))
    )
    rest = Mock()
    rest.runs_in.side_effect = [[first, second, third], [first, second], [second]]
    await_turn(rest, first)
    await_turn(rest, second)
    assert (waited.call_count, rest.set_state.call_count) == (1, 0)
    rest.runs_in.side_effect = [[first, second, third]]
    with pytest.raises(Abort):
        await_turn(rest, second)
    assert rest.set_state.call_args.args == (second.id, "CANCELLED")
    assert rest.set_state.call_args.kwargs["name"] == "Skipped"


def test_only_a_fault_that_may_pass_makes_a_result_retryable():
    passing = ["The process died.", DeviceError("unplugged"), OSError("disk full")]
    lasting = [ProgramError("bad"), InputError("no runtime"), WaitExpiredError("hot"), KeyError()]
    found = [failure(a_result(), cause).retryable for cause in passing + lasting]
    assert found == [True] * 3 + [False] * 4
