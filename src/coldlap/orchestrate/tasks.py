"""coldlap's public tasks. A flow strings them together; the work is done in `coldlap.steps`."""

import logging
from collections.abc import Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from contextvars import copy_context

from prefect import task
from prefect.cache_policies import NO_CACHE

from coldlap.core.errors import ColdlapError
from coldlap.core.job import Export, Job, Plan
from coldlap.core.program import Program
from coldlap.core.result import Result, Run
from coldlap.orchestrate.artifacts import show
from coldlap.orchestrate.running import RunFailedError, is_scheduled, running
from coldlap.orchestrate.session import current_lab
from coldlap.pools.kinds import driver_for
from coldlap.publish import deliver
from coldlap.steps import export as exporting
from coldlap.steps import measure as measuring
from coldlap.steps.fit import capacity_of
from coldlap.steps.measure import workload_of
from coldlap.steps.record import fail
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import stopping

__all__ = [
    "conclude",
    "export",
    "export_all",
    "judge",
    "measure",
    "measure_all",
    "publish",
    "running",
]

log = logging.getLogger(__name__)


class _JobFailedError(ColdlapError):
    """Turns a job's task red on the run's page. Its result is already stored."""


@task(task_run_name="export {order.title}", cache_policy=NO_CACHE, persist_result=False)
def export(order: Export) -> Program:
    return exporting.export(Home.open(), order, scheduled=is_scheduled())


@task(task_run_name="measure {job.title}", cache_policy=NO_CACHE, persist_result=False)
def measure(job: Job, program: Program) -> Result:
    home = Home.open()
    result = measuring.measure(home, job, program)
    if result.status == "failed":
        raise _JobFailedError(" ".join(result.reasons))
    return result


def export_all(plan: Plan) -> dict[str, Program]:
    """Programs by the id of their export. A failed export fails its own jobs, and no others."""
    programs, errors = {}, {}
    for order in plan.exports:
        try:
            programs[order.id] = export(order)
        except (ColdlapError, OSError) as error:
            errors[order.id] = error
    for job in plan.jobs if errors else ():
        if cause := errors.get(job.export.id):
            fail(Home.open(), job, cause)
    return programs


def measure_all(plan: Plan, programs: Mapping[str, Program]) -> None:
    """All pools at once, and in each as many jobs at once as it has devices."""
    work = [
        (pool, ready)
        for pool, jobs in plan.by_pool
        if (ready := [(job, programs[key]) for job in jobs if (key := job.export.id) in programs])
    ]
    with ExitStack() as stack:
        lanes = [ThreadPoolExecutor(capacity_of(pool, Home.open())) for pool, _ in work]
        for lane in lanes:
            stack.enter_context(lane)
        try:
            futures = [
                lane.submit(copy_context().run, _measure_one, job, program)
                for lane, (_, ready) in zip(lanes, work, strict=True)
                for job, program in ready
            ]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            stopping.set()
            for lane in lanes:
                lane.shutdown(wait=False, cancel_futures=True)
            raise
    for pool, ready in work:
        driver_for(pool, Home.open()).copy_ahead([workload_of(*each) for each in ready])


@task(task_run_name="publish", cache_policy=NO_CACHE, persist_result=False)
def publish(plan: Plan) -> Run:
    """Uploads what waits in the outbox, and puts the results on the run's page."""
    home = Home.open()
    stored = {result.id: result for result in iter_results(home.db, run=plan.run)}
    results = tuple(stored[job.id] for job in plan.jobs if job.id in stored)
    run = Run(run=plan.run, results=results, published=deliver.publish(home, plan.run))
    show(run)
    return run


def judge(run: Run, plan: Plan) -> None:
    """After a scheduled run, confirms suspected changes in the jobs of `plan`, and alerts."""
    if is_scheduled():
        from coldlap.orchestrate import verdicts

        ours = {job.id for job in plan.jobs}
        verdicts.judge(
            run.but(results=tuple(r for r in run.results if r.id in ours)), current_lab()
        )


def conclude(run: Run) -> Run:
    if run.failed:
        raise RunFailedError(run)
    return run


def _measure_one(job: Job, program: Program) -> None:
    try:
        measure(job, program)
    except _JobFailedError:
        log.info("%s failed", job.title)
