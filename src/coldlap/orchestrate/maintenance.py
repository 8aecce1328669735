"""What `up` and `worker` do every few seconds while they serve."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.exceptions import PrefectException
from prefect.states import AwaitingRetry

from coldlap.core.errors import ColdlapError
from coldlap.core.pool import Pool
from coldlap.core.words import DAY_S, span
from coldlap.experiments.frame import close_abandoned
from coldlap.orchestrate.alerts import notify, send_alerts
from coldlap.orchestrate.dead_runs import end_dead_runs, runs_in
from coldlap.orchestrate.environment import PART, WORK_POOL, run_page
from coldlap.orchestrate.register import show_pauses
from coldlap.orchestrate.retention import Retention
from coldlap.orchestrate.retries import DELAYS_S, RETRIED_AFTER_LABEL, RETRIES_LABEL, retry_delay_s
from coldlap.orchestrate.turns import skip_backlogs
from coldlap.output.v3 import deliver
from coldlap.pools.kinds import driver_for
from coldlap.store.home import Home
from coldlap.store.series import mark_reported, silent
from coldlap.system.clock import now

log = logging.getLogger(__name__)

_TOLD_LABEL = "coldlap.notified"


@dataclass
class _Duty:
    do: Callable[[SyncPrefectClient], object]
    """It raises or returns what went wrong."""
    every_s: float = 0
    due_at: float = 0
    trouble: str = ""


class Maintenance:
    """Each machine needs its own, since only it can see that its processes have died."""

    def __init__(self, home: Home, retention: Retention, pools: Sequence[Pool]) -> None:
        self._home, self._listening_since = home, (start := time.monotonic())
        self._duties = [
            _Duty(lambda _: close_abandoned(home)),
            _Duty(lambda client: end_dead_runs(client, home, self._listening_since)),
            _Duty(lambda _: _tidy(home, pools), 30, start + 1),
            _Duty(lambda _: retention.apply(home), DAY_S, start + 60),
        ]

    def add_duties_of_up(self, api: str) -> None:
        """The schedules, the notifications and the outbox, which one machine minds for all."""
        self._duties += [
            _Duty(skip_backlogs),
            _Duty(lambda client: _retry_or_tell(client, api)),
            _Duty(show_pauses),
            _Duty(lambda _: _tell_silence(self._home)),
            _Duty(lambda _: send_alerts(self._home, notify)),
            _Duty(lambda _: deliver(self._home)),
        ]

    def do_what_is_due(self) -> None:
        """A duty that fails does not keep the others from being done, and is tried next time."""
        with get_client(sync_client=True) as client:
            for duty in self._duties:
                if time.monotonic() >= duty.due_at:
                    duty.due_at = time.monotonic() + duty.every_s
                    trouble = self._trouble_in(duty, client)
                    if trouble and all(trouble != other.trouble for other in self._duties):
                        log.warning("%s coldlap keeps trying.", trouble)
                    duty.trouble = trouble

    def _trouble_in(self, duty: _Duty, client: SyncPrefectClient) -> str:
        try:
            return said if isinstance(said := duty.do(client), str) else ""
        except (ColdlapError, OSError) as error:
            return str(error)
        except (httpx.HTTPError, PrefectException) as error:
            # While it was away, it heard no worker's heartbeat.
            self._listening_since = time.monotonic()
            return f"The Prefect server failed with {type(error).__name__}."
        except Exception as error:  # Not even a bug in a duty may end the schedules.
            return f"coldlap itself failed: {error!r}."


def _tidy(home: Home, pools: Sequence[Pool]) -> None:
    for pool in pools:
        driver_for(pool, home).tidy()


def _retry_or_tell(client: SyncPrefectClient, api: str) -> None:
    recent = {"after_": now() - timedelta(days=1)}
    for run in runs_in(client, ["FAILED", "CRASHED"], expected_start_time=recent):
        ours = run.work_pool_name == WORK_POOL and PART not in run.tags
        if not (ours and run.state) or run.labels.get(_TOLD_LABEL) == str(run.state_id):
            continue
        if (delay_s := retry_delay_s(run.model_dump(mode="json"))) is not None:
            retries = int(run.labels.get(RETRIES_LABEL, 0)) + 1
            why = f"Retry {retries} of at most {len(DELAYS_S)}, after: {run.state.message}"
            due_at = run.state.timestamp + timedelta(seconds=delay_s)
            # Counted first, so that no failure of the server can make the retries endless.
            counts = {RETRIED_AFTER_LABEL: run.run_count, RETRIES_LABEL: retries}
            client.update_flow_run_labels(run.id, dict(counts))
            client.set_flow_run_state(run.id, AwaitingRetry(scheduled_time=due_at, message=why))
            continue
        subject = f"coldlap: the run {run.name} {run.state.name}".lower()
        if notify(subject, f"{run.state.message}\n{run_page(api, run.id)}"):
            client.update_flow_run_labels(run.id, {_TOLD_LABEL: str(run.state_id)})


def _tell_silence(home: Home) -> None:
    if new := [each for each in silent(home.db) if not each.reported]:
        lines = (
            f"{each.title}: no trusted result for {span(each.silent_s)}. "
            f"See the runs of the deployment {each.deployment}."
            for each in new
        )
        if notify(f"coldlap: {len(new)} series went silent", "\n".join(lines)):
            mark_reported(home.db, (each.series for each in new))
