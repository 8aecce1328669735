"""coldlap's public tasks. A flow strings them together; the work is done in `coldlap.steps`."""

import logging
from collections.abc import Iterator, Mapping

from coldlap.core.errors import ColdlapError
from coldlap.core.job import Export, Job, Plan
from coldlap.core.program import Program
from coldlap.core.result import Result, Run
from coldlap.measure import benchmark as measuring
from coldlap.measure import programs as exporting
from coldlap.measure.benchmark import measure_as_ready, quickest_first
from coldlap.measure.record import fail
from coldlap.orchestrate.artifacts import show
from coldlap.orchestrate.calling import RunFailedError
from coldlap.orchestrate.context import is_scheduled
from coldlap.orchestrate.running import running
from coldlap.orchestrate.session import current_lab
from coldlap.orchestrate.task import task
from coldlap.output import v3 as deliver
from coldlap.store.home import Home
from coldlap.store.results import iter_results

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


@task("export {order.title}")
def export(order: Export) -> Program:
    return exporting.export(Home.open(), order, scheduled=is_scheduled())


@task("measure {job.title}")
def measure(job: Job, program: Program) -> Result:
    result = measuring.measure(Home.open(), job, program)
    if result.status == "failed":
        raise _JobFailedError(" ".join(result.reasons))
    return result


def export_all(plan: Plan) -> dict[str, Program]:
    """Programs by the id of their export. A failed export fails its own jobs, and no others."""
    return dict(_export_each(plan))


def measure_all(plan: Plan, programs: Mapping[str, Program] | None = None) -> None:
    """All pools at once, and in each as many jobs at once as it has devices.

    With no `programs` it exports them, and a job starts as soon as its own is ready.
    """
    ready = _export_each(plan) if programs is None else programs.items()
    measure_as_ready(Home.open(), plan, ready, _measure_one)


@task("publish")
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


def _export_each(plan: Plan) -> Iterator[tuple[str, Program]]:
    for order in quickest_first(Home.open(), plan.exports):
        try:
            yield order.id, export(order)
        except (ColdlapError, OSError) as error:
            for job in plan.jobs:
                if job.export == order:
                    fail(Home.open(), job, error)


def _measure_one(job: Job, program: Program) -> None:
    try:
        measure(job, program)
    except _JobFailedError:
        log.info("%s failed", job.title)
