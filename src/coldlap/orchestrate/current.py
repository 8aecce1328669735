"""The lab, the server and the flow run that this code is part of.

A command with no server has no flow run, and then nothing here imports Prefect.
"""

import logging
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from coldlap.core.lease import current_run
from coldlap.core.request import BaseRequest
from coldlap.lab.lab import Lab
from coldlap.orchestrate.environment import (
    PART,
    PAYS,
    SCHEDULED,
    SERVED,
    lasting_api,
    prefect_settings,
    reach_directly,
    run_page,
)
from coldlap.store import runs
from coldlap.store.home import Home
from coldlap.system.clock import stopping

if TYPE_CHECKING:
    from prefect.client.schemas.objects import FlowRun

P = ParamSpec("P")
R = TypeVar("R")

callers_lab: ContextVar[Lab | None] = ContextVar("lab", default=None)


def current_lab() -> Lab:
    """The lab of the running flow: its caller's, or its worker's."""
    return callers_lab.get() or Lab.open()


def current_flow_run() -> "FlowRun | None":
    module = sys.modules.get("prefect.context")
    context = module and module.FlowRunContext.get()
    return context.flow_run if context else None


def is_child_run() -> bool:
    """Whether this is the part of another run that was sent to this machine."""
    found = current_flow_run()
    return bool(found and PART in found.tags)


def pools_served() -> list[str] | None:
    """The pools of the worker that this runs on. None unless it may send work to other workers."""
    return os.environ[SERVED].split(",") if SERVED in os.environ and not is_child_run() else None


def is_scheduled() -> bool:
    found = current_flow_run()
    return bool(found and (found.auto_scheduled or SCHEDULED in found.tags))


def pays_for_language_models() -> bool:
    """A person who starts a run has agreed to its cost. A schedule must say so in its file."""
    found = current_flow_run()
    return not is_scheduled() or bool(found and PAYS in found.tags)


@contextmanager
def this_run(resume: str | None = None) -> Iterator[str]:
    """Yields the run's id, which a retry keeps."""
    flow_run = current_flow_run()
    run = resume or str(flow_run.id if flow_run else uuid.uuid4())
    with ExitStack() as stack:
        if not stopping.is_set():
            stack.callback(stopping.clear)
        # A resumed run has ended in Prefect. Only the one that resumes it can be cancelled.
        going = str(flow_run.id) if flow_run and not is_child_run() else run
        stack.callback(current_run.reset, current_run.set(going))
        if flow_run:
            from coldlap.orchestrate.context import watched

            stack.enter_context(watched(str(flow_run.id), run))
        yield run


def save_run(home: Home, run: str, experiment: str, request: BaseRequest) -> None:
    """Stores what the run was asked, with the address of its page in Prefect if it has one."""
    if is_child_run():
        return
    api, flow_run = lasting_api(home), current_flow_run()
    page = run_page(api, flow_run.id) if api and flow_run else None
    runs.save_run(home.db, run, request, page, experiment)


def task(run_name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Makes a function a Prefect task while a flow run is going. The store keeps its result.

    The name may hold arguments, as in "measure {job.title}".
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            if not current_flow_run():
                return function(*args, **kwargs)
            from prefect import Task
            from prefect.cache_policies import NO_CACHE

            made: Callable[P, R] = Task(
                function, task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False
            )
            return made(*args, **kwargs)

        return call

    return decorate


def show_markdown(text: str, key: str, description: str | None = None) -> None:
    """Puts it on the page of the running flow."""
    from prefect.artifacts import create_markdown_artifact

    create_markdown_artifact(text, key=key, description=description)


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
    """Task states and logs go out in the background, and must arrive before this process ends."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=10)
