"""Ties the work of a flow run to its server: its logs, its cancelling and its retries."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import Abort, ObjectNotFound
from prefect.logging.handlers import APILogHandler
from prefect.states import Cancelled
from prefect.types import KeyValueLabels
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from coldlap.core.errors import ColdlapError, is_worth_another_try
from coldlap.core.lease import automatic_retry
from coldlap.orchestrate.environment import PROCESS_LABEL, RETRIED
from coldlap.orchestrate.retries import RETRIED_AFTER_LABEL, RETRYABLE_LABEL, progress_labels
from coldlap.orchestrate.turns import await_turn
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import Interrupted, pause, stopping
from coldlap.system.machine import this_process

_WATCH_EVERY_S = 3
_to_page = APILogHandler()


@contextmanager
def watched(flow_run: FlowRun, run: str) -> Iterator[None]:
    """What coldlap logs inside goes to the run's page. A scheduled run first awaits its turn."""
    logging.getLogger("coldlap").addHandler(_to_page)
    logging.getLogger("coldlap").setLevel(logging.INFO)
    with get_client(sync_client=True) as client:
        _end_if_cancelled_meanwhile(client, flow_run)
        with _retried_if_lost(client, flow_run, run), _stopped_if_unwanted(client, flow_run):
            if flow_run.deployment_id:
                await_turn(flow_run)
                Home.open().await_db()
            yield


def _end_if_cancelled_meanwhile(client: SyncPrefectClient, flow_run: FlowRun) -> None:
    """Prefect lets a run go from Cancelled to Running if its process was just starting."""
    if not flow_run.deployment_id:
        return
    states = sorted(client.read_flow_run_states(flow_run.id), key=lambda each: each.timestamp)
    this_try = takewhile(lambda each: not each.is_scheduled(), reversed(states))
    if any(each.is_cancelled() or each.is_cancelling() for each in this_try):
        why = "It was cancelled before it began."
        client.set_flow_run_state(flow_run.id, Cancelled(message=why), force=True)
        raise Abort


@contextmanager
def _retried_if_lost(client: SyncPrefectClient, flow_run: FlowRun, run: str) -> Iterator[None]:
    # A busy server refuses labels before anything else, and for longer than its client tries.
    @retry(
        retry=retry_if_exception_type(httpx.HTTPError),
        stop=stop_after_delay(120),
        wait=wait_fixed(1),
        sleep=pause,
        reraise=True,
    )
    def label(labels: KeyValueLabels) -> None:
        client.update_flow_run_labels(flow_run.id, labels)

    # Retryable until known otherwise, since what fails may be the server that would be told.
    label({PROCESS_LABEL: this_process(), RETRYABLE_LABEL: True})
    ours = flow_run.labels.get(RETRIED_AFTER_LABEL) == flow_run.run_count - 1
    token = automatic_retry.set(ours or RETRIED in flow_run.tags)
    try:
        if flow_run.run_count > 1:
            measured = iter_results(Home.open().db, run=run, status="measured", laps=False)
            label({**progress_labels(flow_run.labels, sum(1 for _ in measured))})
        yield
    except Exception as error:
        if not (is_worth_another_try(error) or isinstance(error, OSError | httpx.HTTPError)):
            label({RETRYABLE_LABEL: False})
        raise
    finally:
        automatic_retry.reset(token)
    failed = iter_results(Home.open().db, run=run, status="failed", laps=False)
    if not any(result.retryable for result in failed):
        label({RETRYABLE_LABEL: False})


@contextmanager
def _stopped_if_unwanted(client: SyncPrefectClient, flow_run: FlowRun) -> Iterator[None]:
    """A worker stops a deployment's run that is cancelled. Nobody else would stop the others."""

    def watch() -> None:
        while not ended.wait(_WATCH_EVERY_S):
            try:
                state = client.read_flow_run(flow_run.id).state_type
            except ObjectNotFound:
                return stopping.set()
            except (httpx.HTTPError, RuntimeError):  # The server is away, or the run has ended.
                continue
            if state in ("CANCELLING", "CANCELLED") and not flow_run.deployment_id:
                return stopping.set()
        return None

    ended = threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except (KeyboardInterrupt, Interrupted) as stop:
        if flow_run.deployment_id:
            raise
        with suppress(ObjectNotFound, httpx.HTTPError):
            client.set_flow_run_state(flow_run.id, Cancelled(message="It was stopped."), force=True)
        raise Abort from stop  # Prefect would take anything else for a crash.
    finally:
        ended.set()


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect gives each error a traceback, and calls each task of a stopped run a crash.

    The line with the run's final state says what happened.
    """
    said = str(record.msg)
    task_stopped = record.name == "prefect.task_runs" and said.startswith("Finished in state Crash")
    expected = record.exc_info and isinstance(record.exc_info[1], ColdlapError)
    return not (expected or task_stopped or said.startswith("Crash detected!"))


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_is_news)
