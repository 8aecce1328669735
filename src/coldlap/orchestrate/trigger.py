"""Starts a run of a deployment, and follows it."""

import json
import logging
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from coldlap.core.base import Record
from coldlap.core.errors import DeviceError, InputError, unknown
from coldlap.lab.lab import Lab
from coldlap.orchestrate.environment import queue_of, run_page
from coldlap.orchestrate.form import with_full_names
from coldlap.orchestrate.session import session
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


def start(home: Home, lab: Lab, deployment: str, parameters: Mapping[str, Any]) -> Started:
    """The parameters are laid over the deployment's defaults, by the server."""
    with session(home, lab, lasting=True) as api:
        from prefect.client.orchestration import get_client
        from prefect.exceptions import PrefectHTTPStatusError

        from coldlap.orchestrate.deployments import fault_in
        from coldlap.orchestrate.parts import has_worker
        from coldlap.orchestrate.register import our_deployments

        with get_client(sync_client=True) as client:
            known = {each.name: each for each in our_deployments(client)}
            if not (found := known.get(deployment)):
                raise unknown("deployment", deployment, known)
            schema = found.parameter_openapi_schema or {"properties": {}}
            given = with_full_names(lab, schema, parameters)
            if fault := fault_in(given, schema):
                raise InputError(": ".join(fault))
            # A flow with one `pool`, such as compare, runs whole on the machine that has it.
            pool = (found.parameters | given).get("pool")
            queue = queue_of(pool) if isinstance(pool, str) and has_worker(client, pool) else None
            try:
                flow_run = client.create_flow_run_from_deployment(
                    found.id, parameters=given, work_queue_name=queue
                )
            except PrefectHTTPStatusError as error:
                kind = InputError if error.response.is_client_error else DeviceError
                raise kind(f"The server refused the run: {error.response.text[:500]}") from None
    return Started(id=str(flow_run.id), url=run_page(api, flow_run.id))


def follow(home: Home, lab: Lab, run: str) -> Ended:
    """Logs what the run says until it ends. An interrupt leaves the run going."""
    with session(home, lab, lasting=True):
        from prefect.client.orchestration import get_client
        from prefect.client.schemas.filters import ArtifactFilter, LogFilter

        of_run, seen = {"flow_run_id": {"any_": [run]}}, 0
        with get_client(sync_client=True) as client:
            while True:
                state = client.read_flow_run(UUID(run)).state
                for line in client.read_logs(LogFilter.model_validate(of_run), offset=seen):
                    seen += 1
                    if line.name.startswith("coldlap"):
                        log.info("%s", line.message)
                if state and state.is_final():
                    break
                pause(1)
            wanted = ArtifactFilter.model_validate(of_run | {"type": {"any_": ["table"]}})
            tables = sorted(
                client.read_artifacts(artifact_filter=wanted), key=lambda a: str(a.created)
            )
    rows = json.loads(str(tables[-1].data)) if tables else []
    return Ended(
        state=state.name or "",
        succeeded=state.is_completed(),
        message=state.message,
        table=[
            {key: str(value) for key, value in row.items()} for row in rows if isinstance(row, dict)
        ],
    )
