"""Keeps a schedule's runs from overlapping, and from piling up after downtime."""

import logging
from datetime import datetime
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import Abort
from prefect.states import Cancelled

from coldlap.system.clock import now, pause

log = logging.getLogger(__name__)


def await_turn(flow_run: FlowRun) -> None:
    """A scheduled run waits for its predecessor, and gives way if a later one falls due first."""
    if not (flow_run.auto_scheduled and flow_run.deployment_id) or flow_run.run_count > 1:
        return
    waited_for = None
    with get_client(sync_client=True) as client:
        while True:
            due = _due(
                client, flow_run.deployment_id, ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"]
            )
            earlier = [
                other
                for other in due
                if _time(other) < _time(flow_run) and other.state_type != "SCHEDULED"
            ]
            # The oldest never gives way, so some run is measured however short the period is.
            if not earlier:
                return
            if _time(due[0]) > _time(flow_run):
                _skip(client, flow_run)
                raise Abort
            if waited_for != earlier[0].id:
                log.info("Waiting for the run before this one, %s", earlier[0].name)
                waited_for = earlier[0].id
            pause(2)


def skip_backlog(client: SyncPrefectClient, deployment: UUID) -> None:
    """Of the runs that are late, only the newest is left to catch up."""
    while late := _due(client, deployment, ["SCHEDULED"])[1:]:
        for flow_run in late:
            _skip(client, flow_run)


def _due(client: SyncPrefectClient, deployment: UUID, states: list[str]) -> list[FlowRun]:
    """The schedule's own runs, newest first."""
    wanted = {"state": {"type": {"any_": states}}, "expected_start_time": {"before_": now()}}
    found = client.read_flow_runs(
        deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [deployment]}}),
        flow_run_filter=FlowRunFilter.model_validate(wanted),
        sort=FlowRunSort.EXPECTED_START_TIME_DESC,
    )
    # One that somebody retried has had its turn.
    return [
        each
        for each in found
        if each.auto_scheduled and not (each.run_count and each.state_type == "SCHEDULED")
    ]


def _time(flow_run: FlowRun) -> datetime:
    return flow_run.expected_start_time or now()


def _skip(client: SyncPrefectClient, flow_run: FlowRun) -> None:
    why = "A later run of this schedule takes its place."
    client.set_flow_run_state(flow_run.id, Cancelled(name="Skipped", message=why), force=True)
