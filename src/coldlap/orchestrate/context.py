"""The flow run that this code is part of. A command with no server has none."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler

from coldlap.orchestrate.environment import PROCESS_LABEL, SCHEDULED
from coldlap.system.clock import stopping
from coldlap.system.identity import this_process

_to_page = APILogHandler()


def current_flow_run() -> FlowRun | None:
    context = FlowRunContext.get()
    return context.flow_run if context else None


def is_scheduled() -> bool:
    found = current_flow_run()
    return bool(found and (found.auto_scheduled or SCHEDULED in found.tags))


@contextmanager
def this_run() -> Iterator[str]:
    """Yields the run's id, which a retry keeps. What coldlap logs goes to the run's page."""
    was_stopping = stopping.is_set()
    if flow_run := current_flow_run():
        logging.getLogger("coldlap").addHandler(_to_page)
        logging.getLogger("coldlap").setLevel(logging.INFO)
        with get_client(sync_client=True) as client:
            client.update_flow_run_labels(flow_run.id, {PROCESS_LABEL: this_process()})
    try:
        yield str(flow_run.id if flow_run else uuid.uuid4())
    finally:
        if not was_stopping:
            stopping.clear()
