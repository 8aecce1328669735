"""Connects this process to a Prefect server. Prefect is imported only once one is starting."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from coldlap.lab.lab import Lab
from coldlap.orchestrate.environment import lasting_api, prefect_settings, reach_directly
from coldlap.orchestrate.rest import require_answer
from coldlap.orchestrate.server import Server, listen
from coldlap.store.home import Home

log = logging.getLogger(__name__)

_lab: ContextVar[Lab | None] = ContextVar("lab", default=None)


def current_lab() -> Lab:
    """The lab of the running flow: its caller's, or its worker's."""
    return _lab.get() or Lab.open()


@contextmanager
def session(home: Home, lab: Lab, *, start_server: bool = True) -> Iterator[str | None]:
    """Inside, flows of this lab can be called. Yields the server's API address, if there is one."""
    if _lab.get():
        from prefect.settings import get_current_settings

        if (outer := get_current_settings().api.url) or not start_server:
            yield outer
            return
    with ExitStack() as stack:
        api, server = lasting_api(home), None
        if not api and start_server:
            log.info("Starting a Prefect server for this run")
            with listen("127.0.0.1", 0) as listener:
                server = Server(home, listener, passing=True)
            stack.callback(server.close)
            api = server.api
        stack.enter_context(connected(home, api))
        if server:
            server.wait_until_ready()
        if api:
            require_answer(home, api)
            stack.callback(_flush)
        stack.callback(_lab.reset, _lab.set(lab))
        yield api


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
