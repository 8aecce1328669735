"""Sends the jobs of a pool to the machine that has it, as a child run on that pool's queue."""

import logging
import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Cancelling

from coldlap.core.job import Plan
from coldlap.core.lease import automatic_retry
from coldlap.measure.record import give_up
from coldlap.orchestrate.current import current_flow_run, pays_for_language_models
from coldlap.orchestrate.dead_runs import runs_in
from coldlap.orchestrate.environment import (
    PART,
    PAYS,
    RETRIED,
    SCHEDULED,
    WORK_POOL,
    WORKER_ALIVE,
    queue_of,
)
from coldlap.store import jobs
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import now, pause

log = logging.getLogger(__name__)


def has_worker(client: SyncPrefectClient, pool: str) -> bool:
    try:
        polled = client.read_work_queue_by_name(queue_of(pool), WORK_POOL).last_polled
    except ObjectNotFound:
        return False
    return polled is not None and now() - polled < WORKER_ALIVE


def _other_machine_of(client: SyncPrefectClient, pool: str) -> str | None:
    try:
        machine = client.read_work_queue_by_name(queue_of(pool), WORK_POOL).description
    except ObjectNotFound:
        return None
    return machine if machine != socket.gethostname() else None


@contextmanager
def handed_over(plan: Plan, served: Collection[str]) -> Iterator[Plan]:
    """Yields the jobs that stay here, among them those of a pool that no other machine has served.

    A pool whose machine is away fails, since the devices of this one could match it too.
    """
    children: dict[str, FlowRun] = {}
    away: set[str] = set()
    with get_client(sync_client=True) as client:
        still_going = _children_of_an_earlier_try(client)
        try:
            for pool in sorted({job.pool.name for job in plan.jobs} - set(served)):
                if queue_of(pool) in still_going or has_worker(client, pool):
                    children[pool] = still_going.get(queue_of(pool)) or _start(plan, pool)
                elif machine := _other_machine_of(client, pool):
                    away.add(pool)
                    why = f"The pool {pool} is on {machine}, where no `coldlap worker` answers."
                    _give_up(Home.open(), plan, pool, why)
            elsewhere = away | children.keys()
            yield plan.but(jobs=tuple(job for job in plan.jobs if job.pool.name not in elsewhere))
            for pool, child in children.items():
                _await(client, plan, pool, child)
        except BaseException:
            for child in children.values():
                with suppress(ObjectNotFound):
                    _cancel(client, client.read_flow_run(child.id))
            raise


def _children_of_an_earlier_try(client: SyncPrefectClient) -> dict[str, FlowRun]:
    """By name. They outlive a parent that was killed, and their jobs must not be started twice."""
    if not (parent := current_flow_run()) or parent.run_count < 2:
        return {}
    going = ["SCHEDULED", "PENDING", "RUNNING"]
    return {
        run.name: run for run in runs_in(client, going, parent_flow_run_id={"any_": [parent.id]})
    }


def _cancel(client: SyncPrefectClient, flow_run: FlowRun) -> None:
    if flow_run.state and not flow_run.state.is_final():
        client.set_flow_run_state(
            flow_run.id, Cancelled() if flow_run.state.is_scheduled() else Cancelling()
        )


def _start(plan: Plan, pool: str) -> FlowRun:
    log.info("The jobs on %s go to the worker that has that pool", pool)
    scheduled = [SCHEDULED, *[PAYS] * pays_for_language_models()] * plan.jobs[0].scheduled
    child = run_deployment(
        f"benchmark/{PART}",
        parameters={**plan.request.parameters, "pools": [pool], "resume": plan.run},
        flow_run_name=queue_of(pool),
        work_queue_name=queue_of(pool),
        tags=[PART, *scheduled, *[RETRIED] * automatic_retry.get()],
        timeout=0,
    )
    assert isinstance(child, FlowRun)
    return child


def _await(client: SyncPrefectClient, plan: Plan, pool: str, child: FlowRun) -> None:
    while (state := client.read_flow_run(child.id).state) and not state.is_final():
        if state.is_scheduled() and not has_worker(client, pool):
            client.set_flow_run_state(child.id, Cancelled(message="Its worker has gone."))
        pause(1)
    home, ours = Home.open(), {job.id for job in plan.jobs if job.pool.name == pool}
    if state and state.is_crashed():
        # A worker that is stopped ends its jobs as if they were cancelled, but they are wanted.
        skipped = iter_results(home.db, run=plan.run, status="skipped", laps=False)
        jobs.open_all(home.db, [result for result in skipped if result.id in ours])
    ended = f"{state.name}. {state.message or ''}".strip() if state else "unknown."
    _give_up(home, plan, pool, f"Its run on the worker of {pool} ended as {ended}")


def _give_up(home: Home, plan: Plan, pool: str, why: str) -> None:
    give_up(home, [job for job in jobs.unfinished(home.db, run=plan.run) if job.pool == pool], why)
