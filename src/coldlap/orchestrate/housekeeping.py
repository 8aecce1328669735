"""What `coldlap up` sees to while it serves: dead runs, backlogs, notifications, the outbox."""

import logging
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, WorkerFilter
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import PrefectException
from prefect.states import Cancelled, Crashed

from coldlap.core.errors import ColdlapError
from coldlap.core.words import span
from coldlap.orchestrate.environment import WORK_POOL, run_page
from coldlap.orchestrate.notify import notify
from coldlap.orchestrate.parts import PART
from coldlap.orchestrate.register import our_deployments
from coldlap.orchestrate.running import PROCESS_LABEL
from coldlap.orchestrate.turns import skip_backlog
from coldlap.publish.deliver import deliver
from coldlap.steps.record import close_abandoned, give_up
from coldlap.steps.retention import Retention
from coldlap.store import jobs, watches
from coldlap.store.home import Home
from coldlap.system.clock import now
from coldlap.system.identity import has_died

log = logging.getLogger(__name__)

_WORKER_LABEL = "prefect.worker.name"
_TOLD_LABEL = "coldlap.notified"
_WORKER_DEAD_S = 120
_PRUNE_EVERY_S = 86_400
_RELABELLED = timedelta(seconds=10)
"""By then, a run that is retried no longer has the labels of its dead process and worker."""


class Housekeeper:
    def __init__(self, home: Home, api: str, retention: Retention) -> None:
        self._retention, self._prune_at = retention, time.monotonic() + 60
        self._home, self._api = home, api
        self._listening_since = time.monotonic()
        self._trouble: dict[str, str] = {}

    def tend(self) -> None:
        """A chore that fails does not keep the others from being done, and is tried next time."""
        chores = (
            self._end_dead_runs,
            self._skip_backlogs,
            self._tell_failures,
            self._tell_silence,
            self._deliver,
            self._prune,
        )
        with get_client(sync_client=True) as client:
            for chore in chores:
                try:
                    trouble = chore(client) or ""
                except (ColdlapError, OSError) as error:
                    trouble = str(error)
                except (httpx.HTTPError, PrefectException) as error:
                    trouble = f"The Prefect server failed with {type(error).__name__}."
                    # While it was away, it heard no worker's heartbeat.
                    self._listening_since = time.monotonic()
                if trouble and trouble not in self._trouble.values():
                    log.warning("%s coldlap keeps trying.", trouble)
                self._trouble[chore.__name__] = trouble

    def _end_dead_runs(self, client: SyncPrefectClient) -> str | None:
        close_abandoned(self._home)
        for flow_run in list(_runs(client, ["PENDING", "RUNNING", "CANCELLING"])):
            if flow_run.state and now() - flow_run.state.timestamp < _RELABELLED:
                continue
            process, worker = (
                str(flow_run.labels.get(key, "")) for key in (PROCESS_LABEL, _WORKER_LABEL)
            )
            started = flow_run.state_type != "PENDING"
            if (process and started and has_died(process)) or self._is_dead(
                client, flow_run, worker
            ):
                why = "The process that ran it died."
                state = Cancelled if flow_run.state_type == "CANCELLING" else Crashed
                if process:
                    give_up(self._home, jobs.unfinished(self._home.db, process=process), why)
                client.set_flow_run_state(flow_run.id, state(message=why), force=True)
        return None

    def _is_dead(self, client: SyncPrefectClient, flow_run: FlowRun, worker: str) -> bool:
        if flow_run.work_pool_name != WORK_POOL or not worker:
            return False
        if has_died(worker):
            return True
        if time.monotonic() - self._listening_since < _WORKER_DEAD_S:
            return False
        since = now() - timedelta(seconds=_WORKER_DEAD_S)
        heard = WorkerFilter.model_validate({"last_heartbeat_time": {"after_": since}})
        return all(
            each.name != worker for each in client.read_workers_for_work_pool(WORK_POOL, heard)
        )

    def _skip_backlogs(self, client: SyncPrefectClient) -> str | None:
        for deployment in our_deployments(client):
            if deployment.schedules and not deployment.paused:
                skip_backlog(client, deployment.id)
        return None

    def _tell_failures(self, client: SyncPrefectClient) -> str | None:
        recent = {"after_": now() - timedelta(days=1)}
        for flow_run in list(_runs(client, ["FAILED", "CRASHED"], expected_start_time=recent)):
            state, ours = flow_run.state, flow_run.work_pool_name == WORK_POOL
            if (
                not (state and ours)
                or PART in flow_run.tags
                or flow_run.labels.get(_TOLD_LABEL) == str(state.id)
            ):
                continue
            subject = f"coldlap: the run {flow_run.name} {state.name}".lower()
            if notify(subject, f"{state.message}\n{run_page(self._api, flow_run.id)}"):
                client.update_flow_run_labels(flow_run.id, {_TOLD_LABEL: str(state.id)})
        return None

    def _tell_silence(self, client: SyncPrefectClient) -> str | None:
        if new := [each for each in watches.silent(self._home.db) if not each.reported]:
            lines = (
                f"{each.title}: no trusted result for {span(each.silent_s)}. "
                f"See the runs of the deployment {each.deployment}."
                for each in new
            )
            if notify(f"coldlap: {len(new)} series went silent", "\n".join(lines)):
                watches.mark_reported(self._home.db, (each.series for each in new))
        return None

    def _prune(self, client: SyncPrefectClient) -> str | None:
        if time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + _PRUNE_EVERY_S
            self._retention.apply(self._home)
        return None

    def _deliver(self, client: SyncPrefectClient) -> str | None:
        return deliver(self._home)


def _runs(client: SyncPrefectClient, states: list[str], **more: Any) -> Iterator[FlowRun]:
    wanted, offset = FlowRunFilter.model_validate({"state": {"type": {"any_": states}}, **more}), 0
    while page := client.read_flow_runs(flow_run_filter=wanted, offset=offset):
        yield from page
        offset += len(page)
