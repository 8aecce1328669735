"""Connects this process to a Prefect server. Prefect is imported only if there is one."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from coldlap.lab.lab import Lab
from coldlap.orchestrate.current import callers_lab, current_flow_run
from coldlap.orchestrate.environment import lasting_api, prefect_settings, reach_directly
from coldlap.store.home import Home


@contextmanager
def session(home: Home, lab: Lab) -> Iterator[bool]:
    """Inside, this is the current lab. Yields whether there is a server on which to run flows."""
    with ExitStack() as stack:
        api = None if current_flow_run() else lasting_api(home)
        if api:
            from coldlap.orchestrate.rest import require_answer

            stack.enter_context(connected(home, api))
            require_answer(home, api)
            stack.callback(_flush)
        stack.callback(callers_lab.reset, callers_lab.set(lab))
        yield bool(api or current_flow_run())


@contextmanager
def connected(home: Home, api: str | None) -> Iterator[None]:
    """Imports Prefect with coldlap's settings, and points it at a server."""
    os.environ.update(prefect_settings(home))
    if api:
        reach_directly(home)
    import prefect.main  # noqa: F401 (it sets up the logging that is changed below)
    from prefect.settings import temporary_settings

    # Progress comes from coldlap's own loggers. Prefect's lines are on the run's page.
    for handler in logging.getLogger().handlers:
        if handler.name == "console":
            handler.setLevel(logging.CRITICAL + 1)
    updates = {"PREFECT_API_URL": api} if api else {}
    if secret := os.environ.get("PREFECT_API_AUTH_STRING"):
        updates["PREFECT_API_AUTH_STRING"] = secret
    with temporary_settings(updates):  # type: ignore[arg-type]
        yield


def _flush() -> None:
    """Task states and logs are sent in the background, and must arrive before the server goes."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=10)
