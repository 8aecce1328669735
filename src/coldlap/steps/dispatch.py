"""Starts each job as soon as its program is ready.

These are threads, since a Prefect task runner has one limit for all pools and needs a server.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from contextvars import copy_context
from functools import partial

from coldlap.core.errors import ColdlapError
from coldlap.core.job import Export, Job, Plan, Workload
from coldlap.core.program import Program
from coldlap.pools.kinds import driver_for
from coldlap.steps.fit import capacity_of
from coldlap.steps.outputs import with_expected_outputs
from coldlap.steps.preview import is_cached
from coldlap.steps.workload import workload_of
from coldlap.store.home import Home
from coldlap.system.clock import stopping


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
