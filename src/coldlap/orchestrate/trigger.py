"""Starts a run of a deployment, and follows it."""

import json
import logging
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from coldlap.core.addresses import without_secrets
from coldlap.core.base import Record
from coldlap.core.errors import DeviceError, InputError, unknown
from coldlap.core.request import with_public_labels
from coldlap.core.result import Run
from coldlap.lab.lab import Lab
from coldlap.orchestrate.environment import DIRECT, Label, entry_point, queue_of, run_page
from coldlap.orchestrate.parameters import fault_in, with_full_names
from coldlap.orchestrate.rest import COMMAND_TIMEOUT_S, PAGE_TIMEOUT_S, Rest, server
from coldlap.orchestrate.runs import has_ended
from coldlap.store.home import Home
from coldlap.system.clock import pause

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
        known = {each["name"]: each for each in rest.deployments()}
        if not (found := known.get(deployment)):
            raise unknown("deployment", deployment, known)
        schema = found["parameter_openapi_schema"] or {"properties": {}}
        given = with_full_names(lab, schema, to_jsonable_python(with_public_labels(parameters)))
        fields = schema["properties"]
        given = {key: _as_typed(value, fields.get(key, {})) for key, value in given.items()}
        if fault := fault_in(given, schema):
            raise InputError(without_secrets(": ".join(fault)))
        asked = {
            "parameters": given,
            "work_queue_name": _queue_for(rest, found, found["parameters"] | given),
            "labels": {Label.ASKED_BY: by} if by else {},
            "idempotency_key": uuid.uuid4(),  # It may be sent again, if its answer is lost.
        }
        run = rest.send("POST", f"deployments/{found['id']}/create_flow_run", asked)["id"]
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
            found = rest.run(run)
            for line in rest.find_all("logs", logs=of_run, offset=seen):
                seen += 1
                if line["name"].startswith("coldlap"):
                    log.info("%s", line["message"])
            if has_ended(found):
                break
            pause(1)
        wanted = of_run | {"type": {"any_": ["table"]}}
        tables = rest.find("artifacts", artifacts=wanted, sort="CREATED_DESC", limit=1)
    rows = json.loads(tables[0]["data"]) if tables else []
    table = [{key: str(row[key]) for key in row} for row in rows if isinstance(row, dict)]
    state, succeeded = found.state, found.state.type == "COMPLETED"
    return Ended(state=state.name, succeeded=succeeded, message=state.message, table=table)


def _as_typed(value: object, field: Mapping[str, Any]) -> object:
    """Reads the text of a flag as the number or truth value that its parameter takes."""
    if isinstance(value, str) and field.get("type") in ("integer", "number", "boolean"):
        with suppress(ValueError):  # The form's check then says what is wrong with it.
            return json.loads(value)
    return value


def _queue_for(rest: Rest, deployment: Any, parameters: Mapping[str, Any]) -> str | None:
    """A run on one pool goes whole to the machine that has it. A benchmark hands over by itself."""
    match parameters:
        case {"pool": str(pool)} | {"pools": [str(pool)]}:
            if deployment["entrypoint"] == entry_point(Run.experiment, own=False):
                return None
        case _:
            return None
    if not (queue := rest.queue(pool)).last_polled:
        return None
    # This machine's own worker may still be starting, so its run waits in the queue.
    if queue.is_away:
        raise DeviceError(
            f"The pool {pool} is on {queue.description}, where no worker answers. "
            f"Start `coldlap worker --pool {pool}` there."
        )
    return queue_of(pool)
