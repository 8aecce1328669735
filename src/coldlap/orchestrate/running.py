"""The frame around a benchmark run, which leaves no job without a result, however it ends."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler

from coldlap.core.errors import ColdlapError
from coldlap.core.job import Plan, Request
from coldlap.core.result import Run
from coldlap.lab.plan import plan, resolved
from coldlap.orchestrate import parts
from coldlap.orchestrate.environment import lasting_api, run_page
from coldlap.orchestrate.session import current_lab
from coldlap.orchestrate.turns import await_turn
from coldlap.steps.record import begin, close_abandoned, give_up
from coldlap.store import jobs
from coldlap.store.home import Home
from coldlap.store.runs import save_run
from coldlap.system.clock import stopping
from coldlap.system.identity import this_process

PROCESS_LABEL = "coldlap.process"

# Whatever coldlap says inside a flow run also goes to that run's page.
_to_page = APILogHandler()


class RunFailedError(ColdlapError):
    def __init__(self, run: Run) -> None:
        failed = run.failed
        listed = "".join(f"\n{each.title}: {' '.join(each.reasons)}" for each in failed[:5])
        super().__init__(f"{len(failed)} of {len(run.results)} jobs failed.{listed}")
        self.run = run


class Work(NamedTuple):
    plan: Plan
    here: Plan
    """The jobs that are still missing and that this machine measures."""


def this_flow_run() -> FlowRun:
    context = FlowRunContext.get()
    if not context or not context.flow_run:
        raise RuntimeError("coldlap's tasks run inside a Prefect flow")
    return context.flow_run


def is_scheduled() -> bool:
    context = FlowRunContext.get()
    if not context or not context.flow_run:
        return False
    return context.flow_run.auto_scheduled or parts.SCHEDULED in context.flow_run.tags


def show_progress_on_page() -> None:
    logger = logging.getLogger("coldlap")
    logger.addHandler(_to_page)
    logger.setLevel(logging.INFO)


@contextmanager
def running(request: Request, resume: str | None = None) -> Iterator[Work]:
    """Plans, hands the pools of other machines to their workers, and waits for those at the end.

    A flow run that Prefect retries keeps its id, and so resumes.
    """
    home, lab, flow_run = Home.open(), current_lab(), this_flow_run()
    show_progress_on_page()
    with get_client(sync_client=True) as client:
        client.update_flow_run_labels(flow_run.id, {PROCESS_LABEL: this_process()})
    await_turn(flow_run)
    if flow_run.deployment_id:
        home.await_db()
    run = resume or str(flow_run.id)
    whole = plan(lab, home, request, run, scheduled=is_scheduled(), resolve=False)
    missing = home.db.patiently(lambda: _begin(home, whole, flow_run))
    was_stopping = stopping.is_set()
    try:
        with parts.handed_over(flow_run, missing) as here:
            yield Work(whole, resolved(lab, home, here))
    except BaseException as error:
        ours = jobs.unfinished(home.db, run=run, process=this_process())
        if isinstance(error, Exception):
            give_up(home, ours, f"The run ended early: {error}")
        else:
            give_up(home, ours, "The run was stopped.", cancelled=True)
        raise
    finally:
        if not was_stopping:
            stopping.clear()


def _begin(home: Home, whole: Plan, flow_run: FlowRun) -> Plan:
    """In one transaction, so that no crash leaves a run with jobs that nobody knows of."""
    with home.db.write():
        close_abandoned(home)
        if parts.PART not in flow_run.tags:
            api = lasting_api(home)
            save_run(home.db, whole.run, whole.request, api and run_page(api, flow_run.id))
        return begin(home, whole)
