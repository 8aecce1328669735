"""Sends the jobs of a pool to the machine that has it, as a child run on that pool's queue."""

import logging
import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment

from coldlap.core.errors import ColdlapError
from coldlap.core.job import Plan
from coldlap.core.lease import automatic_retry
from coldlap.measure.record import give_up
from coldlap.orchestrate.context import CLEAN_UP_TIMEOUT_S, own_server
from coldlap.orchestrate.current import current_flow_run, pays_for_language_models
from coldlap.orchestrate.environment import PART, PAYS, RETRIED, SCHEDULED, queue_of
from coldlap.orchestrate.rest import FINAL, Rest
from coldlap.orchestrate.runs import cancel_run
from coldlap.store import jobs
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import pause

log = logging.getLogger(__name__)


@contextmanager
def handed_over(plan: Plan, served: Collection[str]) -> Iterator[Plan]:
    """Yields the jobs that stay here, among them those of a pool that no other machine has served.

    A pool whose machine is away fails, since the devices of this one could match it too.
    """
    children: dict[str, str] = {}
    away: set[str] = set()
    with own_server() as rest:
        still_going = _children_of_an_earlier_try(rest)
        try:
            for pool in sorted({job.pool.name for job in plan.jobs} - set(served)):
                if (queue := rest.queue(pool)).has_worker or queue_of(pool) in still_going:
                    children[pool] = still_going.get(queue_of(pool)) or _start(plan, pool)
                elif (machine := queue.description) and machine != socket.gethostname():
                    away.add(pool)
                    why = f"The pool {pool} is on {machine}, where no `coldlap worker` answers."
                    _give_up(plan, pool, why)
            elsewhere = away | children.keys()
            yield plan.but(jobs=tuple(job for job in plan.jobs if job.pool.name not in elsewhere))
            for pool, child in children.items():
                _await(rest, plan, pool, child)
        except BaseException:
            for child in children.values():
                with suppress(ColdlapError), own_server(CLEAN_UP_TIMEOUT_S) as briefly:
                    cancel_run(briefly, briefly.run(child))
            raise


def _children_of_an_earlier_try(rest: Rest) -> dict[str, str]:
    """Their ids by name. They outlive a killed parent, and their jobs must not be started twice."""
    if not (parent := current_flow_run()) or parent.run_count < 2:
        return {}
    ours = {"any_": [parent.id]}
    going = rest.runs_in("SCHEDULED", "PENDING", "RUNNING", parent_flow_run_id=ours)
    return {run.name: run.id for run in going}


def _start(plan: Plan, pool: str) -> str:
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
    return str(child.id)


def _await(rest: Rest, plan: Plan, pool: str, child: str) -> None:
    while (state := rest.run(child).state).type not in FINAL:
        if state.type == "SCHEDULED" and not rest.queue(pool).has_worker:
            rest.set_state(child, "CANCELLED", message="Its worker has gone.")
        pause(1)
    if state.type == "CRASHED":
        # A worker that is stopped ends its jobs as if they were cancelled, but they are wanted.
        db, ours = Home.open().db, {job.id for job in plan.jobs if job.pool.name == pool}
        skipped = iter_results(db, run=plan.run, status="skipped", laps=False)
        jobs.open_all(db, [result for result in skipped if result.id in ours])
    ended = f"{state.name}. {state.message or ''}".strip()
    _give_up(plan, pool, f"Its run on the worker of {pool} ended as {ended}")


def _give_up(plan: Plan, pool: str, why: str) -> None:
    home = Home.open()
    give_up(home, [job for job in jobs.unfinished(home.db, run=plan.run) if job.pool == pool], why)
