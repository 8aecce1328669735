"""What `up` and `worker` see to while they serve."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import timedelta

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.exceptions import PrefectException

from coldlap.core.errors import ColdlapError
from coldlap.core.pool import Pool
from coldlap.core.words import DAY_S, span
from coldlap.orchestrate.dead_runs import end_dead_runs, runs_in
from coldlap.orchestrate.environment import WORK_POOL, run_page
from coldlap.orchestrate.notify import notify
from coldlap.orchestrate.parts import PART
from coldlap.orchestrate.register import our_deployments
from coldlap.orchestrate.turns import skip_backlog
from coldlap.pools.kinds import driver_for
from coldlap.publish.deliver import deliver
from coldlap.steps.record import close_abandoned
from coldlap.steps.retention import Retention
from coldlap.store import watches
from coldlap.store.home import Home
from coldlap.system.clock import now

log = logging.getLogger(__name__)

Chore = Callable[[SyncPrefectClient], str | None]
"""It raises or returns what went wrong."""

_TOLD_LABEL = "coldlap.notified"
_TIDY_EVERY_S = 30
_PRUNE_EVERY_S = DAY_S


class Caretaker:
    """The chores of each machine. Only it can see that its own processes have died."""

    def __init__(self, home: Home, retention: Retention, pools: Sequence[Pool] = ()) -> None:
        self._home, self._retention, self._pools = home, retention, pools
        self._listening_since = started = time.monotonic()
        self._tidy_at, self._prune_at = started + 1, started + 60
        self._trouble: dict[str, str] = {}

    def tend(self) -> None:
        """A chore that fails does not keep the others from being done, and is tried next time."""
        with get_client(sync_client=True) as client:
            for chore in self._chores():
                trouble = self._tried(chore, client)
                if trouble and trouble not in self._trouble.values():
                    log.warning("%s coldlap keeps trying.", trouble)
                self._trouble[chore.__name__] = trouble

    def _chores(self) -> list[Chore]:
        return [self._close_jobs, self._end_runs, self._tidy_pools, self._prune]

    def _tried(self, chore: Chore, client: SyncPrefectClient) -> str:
        try:
            return chore(client) or ""
        except (ColdlapError, OSError) as error:
            return str(error)
        except (httpx.HTTPError, PrefectException) as error:
            # While it was away, it heard no worker's heartbeat.
            self._listening_since = time.monotonic()
            return f"The Prefect server failed with {type(error).__name__}."
        except Exception as error:  # Not even a bug in a chore may end the schedules.
            return f"coldlap itself failed: {error!r}."

    def _close_jobs(self, client: SyncPrefectClient) -> None:
        close_abandoned(self._home)

    def _end_runs(self, client: SyncPrefectClient) -> None:
        end_dead_runs(client, self._home, self._listening_since)

    def _tidy_pools(self, client: SyncPrefectClient) -> None:
        if time.monotonic() >= self._tidy_at:
            self._tidy_at = time.monotonic() + _TIDY_EVERY_S
            for pool in self._pools:
                driver_for(pool, self._home).tidy()

    def _prune(self, client: SyncPrefectClient) -> None:
        if time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + _PRUNE_EVERY_S
            self._retention.apply(self._home)


class Housekeeper(Caretaker):
    """Those of `up`, which also minds the schedules, the notifications and the outbox."""

    def __init__(
        self, home: Home, api: str, retention: Retention, pools: Sequence[Pool] = ()
    ) -> None:
        super().__init__(home, retention, pools)
        self._api = api

    def _chores(self) -> list[Chore]:
        own = (self._skip_backlogs, self._tell_failures, self._tell_silence, self._deliver)
        return [*super()._chores(), *own]

    def _skip_backlogs(self, client: SyncPrefectClient) -> None:
        for deployment in our_deployments(client):
            if deployment.schedules and not deployment.paused:
                skip_backlog(client, deployment.id)

    def _tell_failures(self, client: SyncPrefectClient) -> None:
        recent = {"after_": now() - timedelta(days=1)}
        for flow_run in list(runs_in(client, ["FAILED", "CRASHED"], expected_start_time=recent)):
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

    def _tell_silence(self, client: SyncPrefectClient) -> None:
        if new := [each for each in watches.silent(self._home.db) if not each.reported]:
            lines = (
                f"{each.title}: no trusted result for {span(each.silent_s)}. "
                f"See the runs of the deployment {each.deployment}."
                for each in new
            )
            if notify(f"coldlap: {len(new)} series went silent", "\n".join(lines)):
                watches.mark_reported(self._home.db, (each.series for each in new))

    def _deliver(self, client: SyncPrefectClient) -> str | None:
        return deliver(self._home)
