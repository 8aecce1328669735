"""The tasks of a benchmark, which `flows/benchmark.py` and a lab's own flows string together."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.job import Export, Job, Plan
from coldlap.core.program import Program
from coldlap.core.request import Request
from coldlap.core.result import Result, Run
from coldlap.lab import plan as planning
from coldlap.lab.preview import skip_without_weights
from coldlap.lab.runtimes import require_sources, resolved
from coldlap.lab.schedules import skip_unagreed
from coldlap.measure import benchmark, record
from coldlap.measure import programs as exporting
from coldlap.orchestrate.current import (
    current_flow_run,
    current_lab,
    is_child_run,
    is_scheduled,
    pays_for_language_models,
    pools_served,
    save_run,
    show_markdown,
    task,
    this_run,
)
from coldlap.orchestrate.environment import dashboard_url
from coldlap.output import v3
from coldlap.output.blocks import escaped
from coldlap.output.results import rows_of
from coldlap.store import jobs, runs
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.machine import this_process

log = logging.getLogger(__name__)

_SHOWN = 500


class RunFailedError(ColdlapError):
    def __init__(self, run: Run) -> None:
        failed = run.failed
        listed = "".join(f"\n{each.title}: {' '.join(each.reasons)}" for each in failed[:5])
        super().__init__(f"{len(failed)} of {len(run.results)} jobs failed.{listed}")
        self.run = run


class _JobFailedError(ColdlapError):
    """Turns a job's task red on the run's page. Its result is already stored."""


@contextmanager
def running(request: Request, resume: str | None = None) -> Iterator[tuple[Plan, Plan]]:
    """Yields the whole plan, and the jobs that are missing and that this machine measures.

    It hands the pools of other machines to their workers, and waits for those at the end. No job is
    left without a result, however the run ends. A flow run that is retried resumes.
    """
    home, lab, is_part = Home.open(), current_lab(), is_child_run()
    with this_run(resume) as run:
        if resume and not is_part:
            # Whatever else the form held, only what that run was asked may be filed under it.
            request = runs.request_of(home.db, resume)
        whole = planning.plan(lab, home, request, run, scheduled=is_scheduled(), resolve=False)
        if not pays_for_language_models():
            whole = skip_unagreed(lab, whole)
        require_sources(lab, home, whole.jobs)
        missing = home.db.patiently(lambda: _begin(home, whole))
        try:
            with _handed_over(missing) as here:
                able = _with_weights(home, here, None if is_part else whole)
                # Only a runtime's build can tell that it lacks what a job needs.
                yield whole, record.without_skipped(home, resolved(lab, home, able))
        except BaseException as error:
            ours = jobs.unfinished(home.db, run=whole.run, process=this_process())
            if isinstance(error, Exception):
                record.give_up(home, ours, f"The run ended early: {error}")
            else:
                record.give_up(home, ours, "The run was stopped.", cancelled=True)
            if ours:
                log.warning("`coldlap run --resume %s` measures what is missing.", run)
            raise


@task("export {order.title}")
def export(order: Export) -> Program:
    return exporting.export(Home.open(), order, scheduled=is_scheduled())


@task("measure {job.title}")
def measure(job: Job, program: Program) -> Result:
    result = benchmark.measure(Home.open(), job, program)
    if result.status == "failed":
        raise _JobFailedError(" ".join(result.reasons))
    return result


def measure_all(plan: Plan, programs: Mapping[str, Program] | None = None) -> None:
    """All pools at once, and in each as many jobs at once as it has devices.

    With no `programs` it exports them, and a job starts as soon as its own is ready.
    """
    ready = _export_each(plan) if programs is None else programs.items()
    benchmark.measure_as_ready(Home.open(), plan, ready, _measure_one)


@task("publish")
def publish(plan: Plan) -> Run:
    """Uploads what waits in the outbox, and puts the results on the run's page."""
    home = Home.open()
    stored = {result.id: result for result in iter_results(home.db, run=plan.run)}
    results = tuple(stored[job.id] for job in plan.jobs if job.id in stored)
    run = Run(id=plan.run, run=plan.run, results=results, published=v3.publish(home, plan.run))
    if current_flow_run():
        _show(run)
    return run


def judge(run: Run, plan: Plan) -> None:
    """After a deployment's run, confirms suspected changes in the jobs of `plan`, and alerts."""
    if is_scheduled() or ((flow_run := current_flow_run()) and flow_run.deployment_id):
        ours = {job.id for job in plan.jobs}
        _judge(run.but(results=tuple(each for each in run.results if each.id in ours)))


def conclude(run: Run) -> Run:
    if run.failed:
        raise RunFailedError(run)
    return run


def _begin(home: Home, whole: Plan) -> Plan:
    """In one transaction, so that no crash leaves a run with jobs that nobody knows of."""
    with home.db.write():
        record.close_abandoned(home)
        save_run(home, whole.run, Run.experiment, whole.request)
        return record.begin(home, whole)


def _handed_over(plan: Plan) -> AbstractContextManager[Plan]:
    if (served := pools_served()) is None:
        return nullcontext(plan)
    from coldlap.orchestrate.parts import handed_over

    return handed_over(plan, served)


def _with_weights(home: Home, here: Plan, whole: Plan | None) -> Plan:
    """Skips the jobs that lack weights. It is an error if the `whole` run has no others."""
    checked = skip_without_weights(home, here, ask_hub=True)
    able = record.without_skipped(home, checked)
    lacking = {job.id: job.skip for job in checked.jobs if job.skip}
    if whole and lacking and all(job.skip or job.id in lacking for job in whole.jobs):
        raise InputError("\n".join(dict.fromkeys(lacking.values())))
    return able


def _export_each(plan: Plan) -> Iterator[tuple[str, Program]]:
    for order in benchmark.quickest_first(Home.open(), plan.exports):
        try:
            yield order.id, export(order)
        except (ColdlapError, OSError) as error:
            for job in plan.jobs:
                if job.export == order:
                    record.fail(Home.open(), job, error)


def _measure_one(job: Job, program: Program) -> None:
    try:
        measure(job, program)
    except _JobFailedError:
        log.info("%s failed", job.title)


@task("judge")
def _judge(run: Run) -> None:
    from coldlap.orchestrate.alerts import judge_run, notify

    judge_run(current_lab(), Home.open(), run, notify, scheduled=is_scheduled())


def _show(run: Run) -> None:
    from prefect.artifacts import create_table_artifact

    results = run.results[:_SHOWN]
    rows = [
        {**row, "notes": " ".join((*result.reasons, *result.notes))}
        for row, result in zip(rows_of(results), results, strict=True)
    ]
    about = f"Medians over laps, with 95 % intervals: {len(results)} of {len(run.results)} jobs."
    create_table_artifact(rows, key="results", description=about)
    lines = [
        f"- v3 records: {escaped(each.location)}"
        + (f" (waiting: {escaped(each.error)})" if each.error else "")
        for each in run.published[:_SHOWN]
    ]
    if dashboard := dashboard_url():
        lines += [f"- [{escaped(each.title)}]({dashboard}/results/{each.id})" for each in results]
    if lines:
        show_markdown("\n".join(lines), "links", "Where the results are.")
