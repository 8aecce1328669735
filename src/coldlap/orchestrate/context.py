"""Ties the work of a flow run to its server: its logs, its turn, its cancelling and its retries."""

import logging
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import takewhile
from typing import Any

import httpx
from prefect.context import FlowRunContext
from prefect.exceptions import Abort
from prefect.logging.handlers import APILogHandler

from coldlap.core.errors import ColdlapError, is_worth_another_try
from coldlap.core.lease import automatic_retry
from coldlap.orchestrate.environment import RETRIED, Label
from coldlap.orchestrate.rest import FlowRun, NoSuchRunError, Rest, State, server
from coldlap.orchestrate.runs import due_runs, skip
from coldlap.store.answers import measured_in
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import Interrupted, pause, stopping
from coldlap.system.machine import this_process

log = logging.getLogger(__name__)

CLEAN_UP_TIMEOUT_S = 15
_WATCH_EVERY_S = 3
_to_page = APILogHandler()


def own_server(timeout_s: float = 120) -> AbstractContextManager[Rest]:
    """Connects to the server of the running flow, and by default outwaits its restart."""
    context = FlowRunContext.get()
    assert context
    return server(Home.open(), timeout_s, str(context.client.api_url))


@contextmanager
def watched(flow_run_id: str, run: str) -> Iterator[None]:
    """What coldlap logs inside goes to the run's page. A scheduled run first awaits its turn."""
    logging.getLogger("coldlap").addHandler(_to_page)
    logging.getLogger("coldlap").setLevel(logging.INFO)
    with own_server() as rest:
        if (flow_run := rest.run(flow_run_id)).deployment_id:
            _end_if_cancelled_meanwhile(rest, flow_run)
        with _retried_if_lost(rest, flow_run, run), _stopped_if_unwanted(rest, flow_run):
            if flow_run.deployment_id:
                await_turn(rest, flow_run)
                Home.open().await_db()
            yield


def await_turn(rest: Rest, flow_run: FlowRun) -> None:
    """A scheduled run waits for the one before it, and is skipped if a later one falls due."""
    if not flow_run.auto_scheduled or flow_run.run_count > 1:
        return
    unfinished = ("SCHEDULED", "PENDING", "RUNNING", "CANCELLING")
    due_at, waited_for = flow_run.expected_start_time, None
    while True:
        due = due_runs(rest, *unfinished, deployment_id={"any_": [flow_run.deployment_id]})
        going = (each for each in due if each.state.type != "SCHEDULED")
        # The oldest is never skipped, so some run is measured however short the period is.
        if not (earlier := next((e for e in going if e.expected_start_time < due_at), None)):
            return
        if due[0].expected_start_time > due_at:
            skip(rest, flow_run)
            raise Abort
        if waited_for != earlier.id:
            log.info("Waiting for the run before this one, %s", earlier.name)
            waited_for = earlier.id
        pause(2)


def progress_labels(labels: Mapping[str, Any], measured: int) -> dict[str, int]:
    """The labels of a try that begins. After one that measured a job, retries are counted anew.

    Otherwise a long run would spend on its first jobs the tries that its last ones need.
    """
    if labels.get(Label.RETRIES) and measured > labels.get(Label.MEASURED, 0):
        return {Label.MEASURED: measured, Label.RETRIES: 1}
    return {Label.MEASURED: measured}


def _end_if_cancelled_meanwhile(rest: Rest, flow_run: FlowRun) -> None:
    """Prefect lets a run go from Cancelled to Running if its process was just starting."""
    found = map(
        State.model_validate, rest.send("GET", f"flow_run_states/?flow_run_id={flow_run.id}")
    )
    newest_first = sorted(found, key=lambda each: each.timestamp, reverse=True)
    this_try = takewhile(lambda each: each.type != "SCHEDULED", newest_first)
    if any(each.type in ("CANCELLING", "CANCELLED") for each in this_try):
        why = "It was cancelled before it began."
        rest.set_state(flow_run.id, "CANCELLED", message=why, force=True)
        raise Abort


@contextmanager
def _retried_if_lost(rest: Rest, flow_run: FlowRun, run: str) -> Iterator[None]:
    # Retryable until known otherwise, since what fails may be the server that would be told.
    rest.label(flow_run.id, {Label.PROCESS: this_process(), Label.RETRYABLE: True})
    is_our_retry = flow_run.labels.get(Label.RETRIED_AFTER) == flow_run.run_count - 1
    token = automatic_retry.set(is_our_retry or RETRIED in flow_run.tags)
    try:
        if flow_run.run_count > 1:
            rest.label(flow_run.id, progress_labels(flow_run.labels, _jobs_measured(run)))
        yield
    except Exception as error:
        if not (is_worth_another_try(error) or isinstance(error, OSError | httpx.HTTPError)):
            rest.label(flow_run.id, {Label.RETRYABLE: False})
        raise
    finally:
        automatic_retry.reset(token)
    failed = iter_results(Home.open().db, run=run, status="failed", laps=False)
    if not any(result.retryable for result in failed):
        rest.label(flow_run.id, {Label.RETRYABLE: False})


def _jobs_measured(run: str) -> int:
    db = Home.open().db
    results = iter_results(db, run=run, status="measured", laps=False)
    return sum(1 for _ in results) + sum(each.is_finished for each in measured_in(db, run))


@contextmanager
def _stopped_if_unwanted(rest: Rest, flow_run: FlowRun) -> Iterator[None]:
    """Stops a run that is deleted, suspended or cancelled, unless its worker is about to."""
    found: list[str] = []

    def watch() -> None:
        while not ended.wait(_WATCH_EVERY_S):
            if why := _unwanted_as(rest, flow_run):
                found.append(why)
                stopping.set()
                return

    ended = threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except (KeyboardInterrupt, Interrupted) as stop:
        if {"CANCELLED", "PAUSED"}.intersection(found):  # Its state says so already.
            raise Abort from stop
        if flow_run.deployment_id:
            raise
        with suppress(ColdlapError), own_server(CLEAN_UP_TIMEOUT_S) as briefly:
            briefly.set_state(flow_run.id, "CANCELLED", message="It was stopped.", force=True)
        raise Abort from stop  # Prefect would take anything else for a crash.
    finally:
        ended.set()


def _unwanted_as(rest: Rest, flow_run: FlowRun) -> str | None:
    """The type of the state that asks the run to stop itself, if it is in one."""
    try:
        state = rest.run(flow_run.id).state
    except NoSuchRunError:
        return "DELETED"
    except (ColdlapError, RuntimeError):  # The server is away, or the run has just ended.
        return None
    stops = ("CANCELLED",) if flow_run.deployment_id else ("CANCELLED", "CANCELLING")
    return state.type if state.type in stops or state.name == "Suspended" else None


def _is_news(record: logging.LogRecord) -> bool:
    """Drops Prefect's traceback of an error that explains itself, and its calling a stop a crash.

    The run's final state says what happened.
    """
    is_stopping = not isinstance(sys.exception(), Exception | None)
    is_explained = record.exc_info and isinstance(record.exc_info[1], ColdlapError)
    return not (is_explained or (is_stopping and record.levelno >= logging.ERROR))


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_is_news)
