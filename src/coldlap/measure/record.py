"""Gives jobs their results: measured ones, and those that never got so far."""

from collections.abc import Iterable

from coldlap.core.errors import ColdlapError, ProgramError, is_worth_another_try
from coldlap.core.job import Job, Plan
from coldlap.core.lap import Lap
from coldlap.core.result import Result
from coldlap.output.v3 import files_for
from coldlap.store import jobs
from coldlap.store.home import Home
from coldlap.store.results import find_result, iter_results
from coldlap.system.clock import now


def record(home: Home, result: Result) -> Result:
    home.db.patiently(lambda: jobs.close(home.db, result, files_for(result)))
    return result


def failure(outline: Result, cause: Exception | str) -> Result:
    """Only a `ProgramError` is the program's fault. All else is the lab's."""
    fault = "program" if isinstance(cause, ProgramError) else "lab"
    reason = (
        str(cause)
        if isinstance(cause, str | ColdlapError | OSError)
        else f"coldlap itself failed: {cause!r}"
    )
    retryable = fault == "lab" and (isinstance(cause, str | OSError) or is_worth_another_try(cause))
    return outline.but(
        status="failed", reasons=(reason,), fault=fault, retryable=retryable, ended_at=now()
    )


def fail(home: Home, job: Job, cause: Exception) -> Result:
    """For a job whose export failed. Nothing is uploaded when the lab is at fault."""
    result = failure(Result.of(job, "failed", now()), cause)
    files = files_for(result) if result.fault == "program" else {}
    home.db.patiently(lambda: jobs.close(home.db, result, files))
    return result


def begin(home: Home, plan: Plan) -> Plan:
    """Records what is skipped, and gives the part of the plan that is still to be measured.

    In a resumed run, a measurement or a failure of the program stands. All else is missing.
    """
    stored = iter_results(home.db, run=plan.run, laps=False)
    settled = {each.id for each in stored if each.status == "measured" or each.fault == "program"}
    missing = plan.but(jobs=tuple(job for job in plan.jobs if job.id not in settled))
    with home.db.write():
        wanted = without_skipped(home, missing)
        jobs.open_all(home.db, [Result.of(job, "failed", now()) for job in wanted.jobs])
    return wanted


def without_skipped(home: Home, plan: Plan) -> Plan:
    """Gives the jobs that cannot run their results."""
    for job in plan.jobs:
        if job.skip:
            record(home, Result.of(job, "skipped", now(), job.skip))
    return plan.but(jobs=tuple(job for job in plan.jobs if not job.skip))


def give_up(home: Home, outlines: Iterable[Result], why: str, *, cancelled: bool = False) -> None:
    """Ends open jobs with the laps that they have. A cancelled job is skipped, not failed."""
    for outline in outlines:
        reason = f"{why} `coldlap run --resume {outline.run}` measures what is missing."
        with home.db.write():
            # Another machine may have ended it since it was listed.
            if jobs.is_open(home.db, outline.id):
                result = failure(outline, reason).but(laps=laps_so_far(home, outline.id))
                skipped = result.but(status="skipped", fault=None, retryable=False)
                record(home, skipped if cancelled else result)


def close_abandoned(home: Home) -> None:
    give_up(home, jobs.abandoned(home.db), "The process that ran it died.")


def laps_so_far(home: Home, job: str) -> tuple[Lap, ...]:
    earlier = find_result(home.db, job)
    return (earlier.laps if earlier else ()) + jobs.laps_of(home.db, job)
