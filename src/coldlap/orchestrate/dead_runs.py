"""Ends the flow runs that nothing works on any more. Prefect would show them as going for ever.

An automation on missed heartbeats would take minutes, and would leave their jobs without results.
"""

import time
from datetime import timedelta
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, WorkerFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Cancelled, Crashed

from coldlap.measure.record import give_up
from coldlap.orchestrate.environment import PROCESS_LABEL, WORK_POOL
from coldlap.store import jobs
from coldlap.store.home import Home
from coldlap.system.clock import now
from coldlap.system.machine import has_died

_WORKER_LABEL = "prefect.worker.name"
_WORKER_DEAD = timedelta(seconds=120)
_NEVER_STARTED = timedelta(seconds=300)
_RELABELLED = timedelta(seconds=10)
"""By then, a run that is retried no longer has the labels of its dead process and worker."""


def end_dead_runs(client: SyncPrefectClient, home: Home, listening_since: float) -> None:
    """`listening_since` is the monotonic time since which the server could hear heartbeats."""
    can_tell = time.monotonic() - listening_since > _WORKER_DEAD.total_seconds()
    for flow_run in runs_in(client, ["PENDING", "RUNNING", "CANCELLING"]):
        if why := _cause_of_death(client, flow_run, heartbeats_tell=can_tell):
            if process := flow_run.labels.get(PROCESS_LABEL):
                give_up(home, jobs.unfinished(home.db, process=str(process)), why)
            state = Cancelled if flow_run.state_type == "CANCELLING" else Crashed
            # It may have ended by itself since it was listed.
            if client.read_flow_run(flow_run.id).state_id == flow_run.state_id:
                client.set_flow_run_state(flow_run.id, state(message=why), force=True)


def runs_in(client: SyncPrefectClient, states: list[str], **more: Any) -> list[FlowRun]:
    wanted = FlowRunFilter.model_validate({"state": {"type": {"any_": states}}, **more})
    found: list[FlowRun] = []
    while page := client.read_flow_runs(flow_run_filter=wanted, offset=len(found)):
        found += page
    return found


def _cause_of_death(
    client: SyncPrefectClient, flow_run: FlowRun, *, heartbeats_tell: bool
) -> str | None:
    if not flow_run.state or (age := now() - flow_run.state.timestamp) < _RELABELLED:
        return None
    process, worker = (str(flow_run.labels.get(key, "")) for key in (PROCESS_LABEL, _WORKER_LABEL))
    pending, ours = flow_run.state_type == "PENDING", flow_run.work_pool_name == WORK_POOL
    if (not pending and has_died(process)) or (ours and has_died(worker)):
        return "The process that ran it died."
    if ours and worker and heartbeats_tell and worker not in _heard(client):
        return "Its worker has not been heard from."
    # As when the server's answer to a worker that took the run was lost.
    return "Its process never started." if ours and pending and age > _NEVER_STARTED else None


def _heard(client: SyncPrefectClient) -> set[str]:
    lately = WorkerFilter.model_validate({"last_heartbeat_time": {"after_": now() - _WORKER_DEAD}})
    return {each.name for each in client.read_workers_for_work_pool(WORK_POOL, lately)}
