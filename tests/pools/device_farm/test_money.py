"""Whatever goes wrong, no run is paid twice. The `farm` fixture sees that none is left going."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

import pytest

from coldlap.core.errors import DeviceError, InputError, WaitExpiredError
from coldlap.core.lease import automatic_retry
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.pools.device_farm.budget import OverBudgetError
from coldlap.store import farm as ledger
from coldlap.system.clock import Interrupted, stopping
from tests.support.cli import eventually


@contextmanager
def once(farm, status, action):
    """Holds the next run in a status, and acts when the client has seen it there."""

    def wait_and_act():
        farm.wait_for(lambda: farm.runs and farm.runs[-1].status == status)
        polls = farm.calls.count("GetRun")
        farm.wait_for(lambda: farm.calls.count("GetRun") > polls)
        action()

    farm.hold(status)
    (thread := threading.Thread(target=wait_and_act)).start()
    try:
        yield
    finally:
        thread.join()
        stopping.clear()


def test_throttling_and_faults_of_every_call_cost_nothing_more(farm, measure):
    for operation in ("ListProjects", "ListDevices", "ListUploads", "CreateUpload", "GetUpload"):
        farm.fail(operation, "throttled", "broken", None, "limited")
    for operation in ("GetRun", "ListJobs", "ListArtifacts"):
        farm.fail(operation, "dropped", "throttled", "broken")
    farm.fail("ScheduleRun", "throttled", "limited")
    assert (len(measure()), len(farm.runs)) == (2, 1)


def test_a_run_whose_answer_was_lost_is_found_by_its_name(farm, measure):
    farm.fail("ScheduleRun", "lost")
    assert (len(measure()), farm.calls.count("ScheduleRun")) == (2, 1)


def test_a_request_that_may_have_arrived_is_sent_again_only_by_a_resume(farm, measure, home):
    farm.fail("ScheduleRun", "broken")
    with pytest.raises(DeviceError, match="coldlap run --resume run"):
        measure()
    assert farm.calls.count("ScheduleRun") == 1
    assert (len(measure()), len(farm.runs)) == (2, 1)
    assert [each.minutes for each in ledger.of_job(home.db, "job")] == [0, farm.runs[0].minutes]


def test_an_automatic_retry_reads_what_was_paid_for_and_never_pays_again(farm, measure):
    with once(farm, "RUNNING", stopping.set), pytest.raises(Interrupted):
        measure()
    farm.hold(None)
    (retried := copy_context()).run(automatic_retry.set, True)
    with pytest.raises(OverBudgetError, match="coldlap run --resume run"):
        retried.run(measure)
    assert len(farm.runs) == 1
    assert measure() == retried.run(measure)
    assert len(farm.runs) == 2


def test_a_refused_request_books_nothing(farm, measure, home):
    farm.fail("ScheduleRun", "refused")
    with pytest.raises(DeviceError, match="ArgumentException: Missing or unprocessed resources"):
        measure()
    assert [each.minutes for each in ledger.usage(home.db)] == [0]


def test_a_run_of_another_method_is_not_taken_for_the_one_that_was_paid_for(
    farm, measure, workload
):
    measure([workload])
    measure([workload.but(method="encode")])
    assert len(farm.runs) == 2


def test_a_job_that_runs_again_reads_the_run_that_it_paid_for(farm, measure, driver_of):
    assert measure() == measure()
    [run] = farm.runs
    assert driver_of().device_minutes("job") == round(run.minutes, 2)


@pytest.mark.parametrize("status", ["PENDING_DEVICE", "RUNNING"])
def test_a_cancel_stops_the_run_and_a_resume_starts_another(farm, measure, home, status):
    farm.fail("StopRun", "throttled")
    with once(farm, status, stopping.set), pytest.raises(Interrupted):
        measure()
    assert [run.stopped for run in farm.runs] == [True]
    farm.hold(None)
    assert len(measure()) == 2
    assert ledger.usage(home.db)[0].minutes == sum(run.minutes for run in farm.runs)


def test_a_run_that_queues_too_long_is_stopped(farm, measure, driver_of):
    farm.hold("PENDING_DEVICE")
    with pytest.raises(WaitExpiredError, match="overdue"):
        measure(wait_timeout_s=0.1)
    assert (len(farm.runs), driver_of().device_minutes("job")) == (1, 0)


def test_a_run_that_was_stopped_in_the_console_is_not_started_again(farm, measure):
    with (
        once(farm, "RUNNING", lambda: farm.runs[0].stop()),
        pytest.raises(DeviceError, match="STOPPED"),
    ):
        measure()
    assert len(farm.runs) == 1


def test_a_long_outage_ends_the_job_and_stops_its_run(farm, measure):
    farm.hold("RUNNING")
    farm.fail("GetRun", *["refused"] * 100)
    with pytest.raises(DeviceError, match="GetRun"):
        measure()
    assert farm.runs[0].stopped


def test_a_run_that_could_not_be_stopped_is_stopped_by_the_next_job(farm, measure, caplog):
    farm.fail("StopRun", "refused")
    with once(farm, "RUNNING", stopping.set), pytest.raises(Interrupted):
        measure()
    assert "may go on" in caplog.text
    assert len(farm.going()) == 1
    with pytest.raises(OverBudgetError):
        measure(job="next", budget={"minutes_per_day": 0})
    assert farm.runs[0].stopped


def test_a_run_that_was_deleted_unread_is_not_asked_for_forever(farm, measure, home):
    measure(1)
    [old] = ledger.of_job(home.db, "job")
    ledger.amend(home.db, old, metered_minutes=None, booked_at=old.booked_at - 3 * 86_400)
    farm.runs.clear()
    measure(1, job="next")
    assert ledger.unwatched(home.db, "cloud") == []


def test_renewed_credentials_are_picked_up_while_the_run_goes_on(farm, measure, monkeypatch):
    def expire():
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "simulated2")
        farm.expired_keys.add("simulated")
        farm.hold(None)

    with once(farm, "RUNNING", expire):
        assert (len(measure()), len(farm.runs)) == (2, 1)


def test_a_timeout_keeps_the_finished_laps_and_only_the_others_are_run(farm, racks, measure):
    farm.time_out_at = "coldlap-end 1-"
    assert [lap.slot for lap in measure(4)] == [0, 1, 2, 3]
    assert [run.result for run in farm.runs] == ["STOPPED", "PASSED"]
    assert (
        "keep.sh 1 "
        not in farm.upload_files[farm.runs[1].request["test"]["testSpecArn"]].read_text()
    )


def test_a_timeout_that_uses_up_the_cap_still_yields_its_laps(farm, measure):
    farm.time_out_at = "coldlap-end 1-"
    with pytest.raises(OverBudgetError, match="minutes_per_run"):
        measure(6, budget={"minutes_per_run": 15})
    assert len(measure.laps) >= 2
    assert farm.runs[0].minutes <= 15


def test_a_plan_longer_than_150_minutes_is_split(farm, measure):
    laps = measure(5, budget={"lap_minutes": 60, "minutes_per_run": 999, "minutes_per_day": 999})
    timeouts = [run.request["executionConfiguration"]["jobTimeoutMinutes"] for run in farm.runs]
    assert ([lap.slot for lap in laps], timeouts) == ([0, 1, 2, 3, 4], [150, 150, 123])


@pytest.mark.parametrize(("cap", "run"), [("minutes_per_run", "run"), ("minutes_per_day", "later")])
def test_a_cap_is_checked_before_anything_is_uploaded(farm, measure, cap, run):
    measure(budget={cap: 10})
    calls = len(farm.calls)
    with pytest.raises(OverBudgetError, match=f"3 of the 10 in budget.{cap}"):
        measure(job="next", run=run, budget={cap: 10})
    assert all(call.startswith("List") for call in farm.calls[calls:])


def test_the_projects_cap_holds_across_its_metered_pools(farm, measure, monkeypatch):
    monkeypatch.setenv("COLDLAP_FARM_MINUTES_PER_DAY", "10")
    measure(1)
    with pytest.raises(OverBudgetError, match="3 of the 10 in COLDLAP_FARM_MINUTES_PER_DAY"):
        measure(1, job="next", run="next", name="another")
    assert len(measure(1, job="own", run="own", name="ours", fleet="private")) == 1
    monkeypatch.setenv("COLDLAP_FARM_MINUTES_PER_DAY", "nan")
    with pytest.raises(InputError, match="Give a number of minutes"):
        measure(1, job="last", run="last")


def test_no_shipped_schedule_spends_until_it_is_turned_on():
    lab = Lab(BUILT_IN)
    paid = {name for name, pool in lab.pools.items() if pool.kind == "device_farm"}
    spending = [d for d in lab.deployments.values() if paid & set(d.parameters.get("pools", ()))]
    assert {each.paused for each in spending} == {True}


def test_jobs_that_start_together_cannot_pass_the_cap_together(farm, measure):
    farm.hold("PENDING_DEVICE")
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(measure, job=job, budget={"minutes_per_day": 12}) for job in "abc"]
        eventually(lambda: sum(job.done() for job in jobs) == 2)
        farm.hold(None)
    assert sum(isinstance(job.exception(), OverBudgetError) for job in jobs) == 2
    assert len(farm.runs) == 1


def test_a_run_that_a_crash_left_goes_on_for_a_resume_and_then_is_stopped(
    farm, measure, home, driver_of
):
    farm.fail("StopRun", "refused")
    with once(farm, "RUNNING", stopping.set), pytest.raises(Interrupted):
        measure()
    [booking] = ledger.of_job(home.db, "job")
    ledger.amend(home.db, booking, process="1@elsewhere", watched_at=booking.booked_at - 1000)
    driver_of(resume_within_s=2000).tidy()
    assert len(farm.going()) == 1
    driver_of(resume_within_s=900).tidy()
    assert farm.runs[0].stopped
