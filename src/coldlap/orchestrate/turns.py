"""Keeps a schedule's runs from overlapping, and from piling up after downtime."""

import logging
from datetime import datetime
from typing import Any

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import Abort
from prefect.states import Cancelled

from coldlap.orchestrate.dead_runs import runs_in
from coldlap.orchestrate.environment import WORK_POOL
from coldlap.system.clock import now, pause

log = logging.getLogger(__name__)

_UNFINISHED = ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"]


def await_turn(flow_run: FlowRun) -> None:
    """A scheduled run waits for its predecessor, and gives way if a later one falls due first."""
    if not flow_run.auto_scheduled or flow_run.run_count > 1:
        return
    waited_for = None
    with get_client(sync_client=True) as client:
        while True:
            due = _due(client, _UNFINISHED, deployment_id={"any_": [flow_run.deployment_id]})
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


def skip_backlogs(client: SyncPrefectClient) -> None:
    """Of each schedule's runs that are late, only the newest is left to catch up."""
    late = [run for run in _due(client, ["SCHEDULED"]) if run.work_pool_name == WORK_POOL]
    newest = {run.deployment_id: run for run in reversed(late)}
    for run in late:
        if run is not newest[run.deployment_id]:
            _skip(client, run)


def _due(client: SyncPrefectClient, states: list[str], **more: Any) -> list[FlowRun]:
    """The schedules' own runs, newest first. One that is retried has had its turn."""
    found = runs_in(client, states, expected_start_time={"before_": now()}, **more)
    own = (
        r for r in found if r.auto_scheduled and not (r.run_count and r.state_type == "SCHEDULED")
    )
    return sorted(own, key=_time, reverse=True)


def _time(flow_run: FlowRun) -> datetime:
    return flow_run.expected_start_time or now()


def _skip(client: SyncPrefectClient, flow_run: FlowRun) -> None:
    why = "A later run of this schedule takes its place."
    client.set_flow_run_state(flow_run.id, Cancelled(name="Skipped", message=why), force=True)
