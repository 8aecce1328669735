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
    programs = {}
    for order in plan.exports:
        try:
            programs[order.id] = export(order)
        except (ColdlapError, OSError) as error:
            for job in plan.jobs:
                if job.export == order:
                    fail(Home.open(), job, error)
    return programs


def measure_all(plan: Plan, programs: Mapping[str, Program]) -> None:
    """All pools at once, and in each as many jobs at once as it has devices."""
    jobs = [(job, programs[key]) for job in plan.jobs if (key := job.export.id) in programs]
    with ExitStack() as stack:
        lanes = {
            name: stack.enter_context(ThreadPoolExecutor(capacity_of(job.pool, Home.open())))
            for name, job in {job.pool.name: job for job, _ in jobs}.items()
        }
        try:
            futures = [
                lanes[job.pool.name].submit(copy_context().run, _measure_one, job, program)
                for job, program in jobs
            ]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            stopping.set()
            for lane in lanes.values():
                lane.shutdown(wait=False, cancel_futures=True)
            raise
    for pool in {job.pool.name: job.pool for job, _ in jobs}.values():
        workloads = [workload_of(job, program) for job, program in jobs if job.pool == pool]
        driver_for(pool, Home.open()).stock(workloads)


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
