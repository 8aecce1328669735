"""Measures each job of a benchmark as soon as its program is ready. Each ends in one result.

Jobs run in threads, since a Prefect task runner has one limit for all pools and needs a server.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from contextvars import copy_context
from functools import partial

from coldlap.core.errors import ColdlapError
from coldlap.core.job import Export, Job, Plan, Workload
from coldlap.core.lap import Lap, set_aside
from coldlap.core.lease import Claim
from coldlap.core.program import Program
from coldlap.core.requirement import Requirement
from coldlap.core.result import Result
from coldlap.judge.figures import summed_up
from coldlap.judge.requirements import checks_of, least_iterations
from coldlap.lab.preview import is_cached
from coldlap.lab.schedules import capacity_of
from coldlap.measure.loop import Measurement
from coldlap.measure.record import failure, laps_so_far, record
from coldlap.measure.strategies import UntilPrecise
from coldlap.measure.workloads import described, remarks_on, with_expected_outputs, workload_of
from coldlap.pools.kinds import driver_for
from coldlap.store.home import Home
from coldlap.store.jobs import update_outline
from coldlap.system.clock import now, stopping

log = logging.getLogger(__name__)


def measure(home: Home, job: Job, program: Program) -> Result:
    claim = Claim(holder=job.title, job=job.id, run=job.run, scheduled=job.scheduled)
    earlier = set_aside(home.db.patiently(lambda: laps_so_far(home, job.id)), "an earlier try")
    outline = Result.of(job, "failed", now()).but(program=program)
    measurement = Measurement(home, job.pool, claim, [])
    requirements = list(map(Requirement.parse, job.require))

    def so_far() -> Result:
        unit, held_s, waited_s = measurement.device, measurement.held_s, measurement.waited_s
        return outline.but(device=unit and unit.id, unit=unit, held_s=held_s, waited_s=waited_s)

    try:
        workload = with_expected_outputs(home, job, workload_of(home, job, program))
        outline = described(outline, workload)
        least = least_iterations(each.metric for each in requirements)
        measurement.workloads = [workload.but(least_iterations=least)]
        strategy = UntilPrecise(job.sampling, requirements)
        measurement.run(strategy, lambda: update_outline(home.db, so_far()))
        result = summed_up(so_far().but(laps=measurement.laps), measurement.laps, job.sampling)
        result = result.but(
            requirements=checks_of(result, requirements), output=measurement.outputs[0]
        )
    except Exception as error:  # Not even a bug in a pool may stop the other jobs.
        log.debug("%s failed", job.title, exc_info=True)
        result = failure(so_far(), error)
    return record(home, _completed(home, result, measurement, earlier))


def _completed(home: Home, result: Result, measurement: Measurement, earlier: list[Lap]) -> Result:
    """With all its laps, what went wrong in earlier tries, and what it cost."""
    causes, reasons, notes = measurement.earlier_errors, result.reasons, list(result.notes)
    if result.status == "failed":
        reasons = tuple(dict.fromkeys([*causes, *reasons]))
    else:
        notes += [f"An earlier try failed: {cause}" for cause in causes]
    notes += remarks_on(result) if result.status == "measured" else ()
    if minutes := home.db.patiently(lambda: measurement.driver.device_minutes(result.id)):
        notes.append(f"It took {minutes:g} device minutes.")
    # A paid run that is attached to again yields its earlier laps a second time.
    again = {lap.samples_ms for lap in measurement.laps if measurement.driver.pool.abilities.paid}
    kept = [lap for lap in earlier if lap.samples_ms not in again]
    laps = (*kept, *measurement.earlier_laps, *measurement.laps)
    return result.but(
        laps=laps, reasons=reasons, notes=notes, ended_at=now(), device_minutes=minutes
    )


def quickest_first(home: Home, orders: list[Export]) -> list[Export]:
    def cost(order: Export) -> tuple[bool, float]:
        with suppress(ColdlapError, OSError):  # The export itself will report it.
            if is_cached(home, order):
                return False, -1
        return bool(order.model.source.language), order.model.needs.export_memory_gb or 0

    return sorted(orders, key=cost) if len(orders) > 1 else orders


def measure_as_ready(
    home: Home,
    plan: Plan,
    programs: Iterable[tuple[str, Program]],
    measure: Callable[[Job, Program], None],
) -> None:
    """`programs` gives each with the id of its export, and may take long over the next."""
    threads = {pool.name: ThreadPoolExecutor(capacity_of(pool, home)) for pool, _ in plan.by_pool}
    started: list[Future[None]] = []
    workloads: dict[str, list[Workload]] = defaultdict(list)
    with ExitStack() as stack:
        for executor in threads.values():
            stack.enter_context(executor)
        try:
            for job, program in _ready_jobs(plan, programs):
                # Now, since the host's outputs would otherwise wait behind the next export.
                if workload := _prepared(home, job, program):
                    workloads[job.pool.name].append(workload)
                work = partial(copy_context().run, measure, job, program)
                started.append(threads[job.pool.name].submit(work))
            for future in wait(started, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            stopping.set()
            for executor in threads.values():
                executor.shutdown(wait=False, cancel_futures=True)
            raise
    for pool, _ in plan.by_pool:
        if used := workloads[pool.name]:
            driver_for(pool, home).copy_ahead(used)


def _prepared(home: Home, job: Job, program: Program) -> Workload | None:
    """A device job's workload, with the host's outputs for it in the cache."""
    if not job.pool.abilities.this_machine:
        with suppress(ColdlapError, OSError, ValueError):  # The job itself will report it.
            return with_expected_outputs(home, job, workload_of(home, job, program))
    return None


def _ready_jobs(
    plan: Plan, programs: Iterable[tuple[str, Program]]
) -> Iterator[tuple[Job, Program]]:
    """Exports hold this machine's lease, so its own jobs come after the last of them.

    They would delay the exports that phones wait for, or give up waiting behind a long one.
    """
    waiting, last = defaultdict(list), []
    for job in (job for job in plan.jobs if not job.skip):
        waiting[job.export.id].append(job)
    for key, program in programs:
        last += [(job, program) for job in waiting[key] if job.pool.abilities.this_machine]
        yield from ((job, program) for job in waiting[key] if not job.pool.abilities.this_machine)
    yield from last
