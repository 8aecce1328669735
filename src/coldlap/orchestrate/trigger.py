"""Starts a run of a deployment, and follows it."""

import json
import logging
import socket
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from coldlap.core.addresses import without_secrets
from coldlap.core.base import Record
from coldlap.core.errors import DeviceError, InputError, unknown
from coldlap.core.request import with_public_labels
from coldlap.lab.lab import Lab
from coldlap.orchestrate.environment import (
    ASKED_BY_LABEL,
    DIRECT,
    WORK_POOL,
    WORKER_ALIVE,
    queue_of,
    run_page,
)
from coldlap.orchestrate.parameters import fault_in, with_full_names
from coldlap.orchestrate.rest import COMMAND_TIMEOUT_S, PAGE_TIMEOUT_S, Rest, server
from coldlap.orchestrate.runs import read_state
from coldlap.store.home import Home
from coldlap.system.clock import now, pause

log = logging.getLogger(__name__)


class Started(Record):
    id: str
    url: str


class Ended(Record):
    state: str
    succeeded: bool
    message: str | None
    table: list[dict[str, str]]
    """The results on its page, for a caller that has no access to the store."""


def start(
    home: Home,
    lab: Lab,
    deployment: str,
    parameters: Mapping[str, Any],
    by: str | None = None,
    timeout_s: float = PAGE_TIMEOUT_S,
) -> Started:
    """The parameters are laid over the deployment's defaults, by the server."""
    with server(home, timeout_s) as rest:
        known = rest.deployments()
        if not (found := known.get(deployment)):
            raise unknown("deployment", deployment, known)
        schema = found["parameter_openapi_schema"] or {"properties": {}}
        given = with_full_names(lab, schema, to_jsonable_python(with_public_labels(parameters)))
        if fault := fault_in(given, schema):
            raise InputError(without_secrets(": ".join(fault)))
        run = rest.send(
            "POST",
            f"/deployments/{found['id']}/create_flow_run",
            parameters=given,
            work_queue_name=_queue_for(rest, (found["parameters"] | given).get("pool")),
            labels={ASKED_BY_LABEL: by} if by else {},
        )["id"]
    return Started(id=run, url=run_page(rest.api, run))


def start_flow(
    home: Home, lab: Lab, flow: str, parameters: Mapping[str, Any], by: str | None = None
) -> Started:
    """Any of the packaged flows, with no deployment's defaults."""
    given = {key: value for key, value in parameters.items() if value is not None}
    return start(home, lab, f"{DIRECT}{flow}", given, by)


def follow(home: Home, run: str) -> Ended:
    """Logs what the run says until it ends. An interrupt leaves the run going."""
    of_run, seen = {"flow_run_id": {"any_": [run]}}, 0
    with server(home, COMMAND_TIMEOUT_S) as rest:
        while True:
            state = read_state(rest, run)
            for line in rest.find("logs", logs=of_run, offset=seen):
                seen += 1
                if line["name"].startswith("coldlap"):
                    log.info("%s", line["message"])
            if state.ended:
                break
            pause(1)
        wanted = of_run | {"type": {"any_": ["table"]}}
        tables = rest.find("artifacts", artifacts=wanted, sort="CREATED_DESC", limit=1)
    rows = json.loads(tables[0]["data"]) if tables else []
    table = [{key: str(row[key]) for key in row} for row in rows if isinstance(row, dict)]
    return Ended(**state.model_dump(), table=table)


def _queue_for(rest: Rest, pool: object) -> str | None:
    """A flow with one `pool`, such as compare, runs whole on the machine that has it."""
    if not isinstance(pool, str):
        return None
    named = {"name": {"any_": [queue_of(pool)]}}
    queues = rest.find(f"work_pools/{WORK_POOL}/queues", work_queues=named)
    if not (queue := next((each for each in queues if each["last_polled"]), None)):
        return None
    is_silent = now() - datetime.fromisoformat(queue["last_polled"]) > WORKER_ALIVE
    # This machine's own worker may still be starting, so its run waits in the queue.
    if is_silent and queue["description"] not in (None, "", socket.gethostname()):
        raise DeviceError(
            f"The pool {pool} is on {queue['description']}, where no worker answers. "
            f"Start `coldlap worker --pool {pool}` there."
        )
    return queue_of(pool)
