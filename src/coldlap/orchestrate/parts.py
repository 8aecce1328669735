"""Sends the work on a pool to the machine that has it, as a child run on that pool's queue."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from prefect.client.schemas import objects
from prefect.deployments import run_deployment

from coldlap.core.errors import ColdlapError, DeviceError, InputError
from coldlap.core.job import Plan
from coldlap.core.lease import automatic_retry
from coldlap.measure.record import give_up
from coldlap.orchestrate.context import CLEAN_UP_TIMEOUT_S, own_server
from coldlap.orchestrate.current import current_flow_run, is_scheduled, pays_for_language_models
from coldlap.orchestrate.environment import DIRECT, PART, PAYS, RETRIED, SCHEDULED, Label, queue_of
from coldlap.orchestrate.rest import FINAL, FlowRun, Queue, Rest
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
    with _children() as children:
        elsewhere = children.queues_elsewhere({job.pool.name for job in plan.jobs}, served)
        for pool, queue in elsewhere.items():
            asked = {**plan.request.parameters, "pools": [pool], "resume": plan.run}
            try:
                children.start(f"benchmark/{PART}", asked, pool, queue)
            except _AwayError as error:
                _give_up(plan, pool, str(error))
        yield plan.but(jobs=tuple(job for job in plan.jobs if job.pool.name not in elsewhere))
        for pool in children.started:
            if (child := children.await_end(pool)).state.type == "CRASHED":
                # A worker that is stopped ends its jobs as if cancelled, but they are wanted.
                db, ours = Home.open().db, {job.id for job in plan.jobs if job.pool.name == pool}
                skipped = iter_results(db, run=plan.run, status="skipped", laps=False)
                jobs.open_all(db, [result for result in skipped if result.id in ours])
            _give_up(plan, pool, _how_it_ended(pool, child))


def ran_elsewhere(
    flow: str, parameters: Mapping[str, object], pools: Collection[str], served: Collection[str]
) -> bool:
    """Has a whole experiment run by the machine that has its pools, unless that is this one."""
    with _children() as children:
        if not (elsewhere := children.queues_elsewhere(pools, served)):
            return False
        pool, queue = next(iter(elsewhere.items()))
        if len(elsewhere) < len(pools) or any(
            each.description != queue.description for each in elsewhere.values()
        ):
            raise InputError(
                f"{flow} runs on one machine, and the pools {', '.join(sorted(pools))} are on "
                "several. Run it once for each machine's pools."
            )
        children.start(f"{flow}/{DIRECT}{flow}", parameters, pool, queue)
        child = children.await_end(pool)
    if child.state.type == "COMPLETED":
        return True
    is_hopeless = child.state.type == "FAILED" and not child.labels.get(Label.RETRYABLE)
    raise (ColdlapError if is_hopeless else DeviceError)(_how_it_ended(pool, child))


class _AwayError(DeviceError):
    """The machine that has a pool does not answer."""


class _Children:
    """The child runs of the running flow."""

    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self.started: dict[str, str] = {}
        """The id of each, by its pool."""
        # They outlive a parent that was killed, and their jobs must not be started twice.
        self._of_an_earlier_try: dict[str, str] = {}
        if (parent := current_flow_run()) and parent.run_count > 1:
            ours = {"any_": [parent.id]}
            going = rest.runs_in("SCHEDULED", "PENDING", "RUNNING", parent_flow_run_id=ours)
            self._of_an_earlier_try = {run.name: run.id for run in going}

    def queues_elsewhere(self, pools: Collection[str], served: Collection[str]) -> dict[str, Queue]:
        """The queues of those pools that another worker serves, or another machine has served."""
        queues = {pool: self._rest.queue(pool) for pool in sorted({*pools} - {*served})}
        return {
            pool: queue
            for pool, queue in queues.items()
            if queue.has_worker or queue.is_away or queue_of(pool) in self._of_an_earlier_try
        }

    def start(
        self, deployment: str, parameters: Mapping[str, object], pool: str, queue: Queue
    ) -> None:
        if earlier := self._of_an_earlier_try.get(queue_of(pool)):
            self.started[pool] = earlier
            return
        if queue.is_away:
            raise _AwayError(
                f"The pool {pool} is on {queue.description}, where no `coldlap worker` answers."
            )
        log.info("The jobs on %s go to the worker that has that pool", pool)
        scheduled = [SCHEDULED, *[PAYS] * pays_for_language_models()] * is_scheduled()
        child = run_deployment(
            deployment,
            parameters=dict(parameters),
            flow_run_name=queue_of(pool),
            work_queue_name=queue_of(pool),
            tags=[PART, *scheduled, *[RETRIED] * automatic_retry.get()],
            timeout=0,
        )
        assert isinstance(child, objects.FlowRun)
        self.started[pool] = str(child.id)

    def await_end(self, pool: str) -> FlowRun:
        while (child := self._rest.run(self.started[pool])).state.type not in FINAL:
            if child.state.type == "SCHEDULED" and not self._rest.queue(pool).has_worker:
                self._rest.set_state(child.id, "CANCELLED", message="Its worker has gone.")
            pause(1)
        return child


@contextmanager
def _children() -> Iterator[_Children]:
    """If the flow ends early, they are cancelled."""
    with own_server() as rest:
        children = _Children(rest)
        try:
            yield children
        except BaseException:
            for child in children.started.values():
                with suppress(ColdlapError), own_server(CLEAN_UP_TIMEOUT_S) as briefly:
                    cancel_run(briefly, briefly.run(child))
            raise


def _how_it_ended(pool: str, child: FlowRun) -> str:
    state = child.state
    return f"Its run on the worker of {pool} ended as {state.name}. {state.message or ''}".strip()


def _give_up(plan: Plan, pool: str, why: str) -> None:
    home = Home.open()
    give_up(home, [job for job in jobs.unfinished(home.db, run=plan.run) if job.pool == pool], why)
