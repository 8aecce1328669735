"""What `up` and `worker` do every few seconds while they serve."""

import logging
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.pool import Pool
from coldlap.core.words import DAY_S, seconds_in, span
from coldlap.experiments.frame import close_abandoned
from coldlap.export.upkeep import prune
from coldlap.measure.record import give_up
from coldlap.orchestrate.alerts import alert, notify, send_alerts
from coldlap.orchestrate.environment import PART, PAUSED, WORK_POOL, Label, run_page
from coldlap.orchestrate.rest import FlowRun, Rest, ServerError
from coldlap.orchestrate.runs import RETRY_DELAYS_S, due_runs, retry_delay_s, skip
from coldlap.output.v3 import deliver
from coldlap.pools.kinds import driver_for
from coldlap.store import jobs
from coldlap.store.home import Home
from coldlap.store.runs import working_since
from coldlap.store.series import mark_reported, silent
from coldlap.store.upkeep import prune_samples
from coldlap.system.clock import now
from coldlap.system.machine import has_died

log = logging.getLogger(__name__)

_WORKER_DEAD = timedelta(seconds=120)
_NEVER_STARTED = timedelta(seconds=300)
_RELABELLED = timedelta(seconds=10)
"""By then, a run that is retried no longer has the labels of its dead process and worker."""


class Retention(NamedTuple):
    """How long raw samples and unused programs are kept. None keeps them for ever."""

    samples_s: float | None
    programs_s: float | None

    @staticmethod
    def from_environment() -> "Retention":
        return Retention(_span_in("COLDLAP_KEEP_SAMPLES"), _span_in("COLDLAP_KEEP_PROGRAMS"))

    def apply(self, home: Home) -> dict[str, int]:
        return {
            "results": 0 if self.samples_s is None else prune_samples(home.db, self.samples_s),
            "programs": 0 if self.programs_s is None else len(prune(home, self.programs_s)),
        }


@dataclass
class _Duty:
    do: Callable[[Rest], object]
    """It raises or returns what went wrong."""
    every_s: float = 0
    due_at: float = 0
    trouble: str = ""


class Maintenance:
    """Each machine needs its own, since only it can see that its processes have died."""

    def __init__(self, home: Home, rest: Rest, retention: Retention, pools: Sequence[Pool]) -> None:
        self._home, self._rest = home, rest
        self._listening_since = start = time.monotonic()
        self._duties = [
            _Duty(lambda _: close_abandoned(home)),
            _Duty(self._end_dead_runs),
            _Duty(lambda _: _tidy(home, pools), 30, start + 1),
            _Duty(lambda _: retention.apply(home), DAY_S, start + 60),
        ]

    def add_duties_of_up(self) -> None:
        """The schedules, the notifications and the outbox, which one machine minds for all."""
        self._duties += [
            _Duty(_skip_backlogs),
            _Duty(_retry_or_tell),
            _Duty(show_pauses),
            _Duty(lambda _: _tell_silence(self._home)),
            _Duty(lambda _: _tell_changes(self._home)),
            _Duty(lambda _: deliver(self._home)),
        ]

    def do_what_is_due(self) -> None:
        """A duty that fails does not keep the others from being done, and is tried next time."""
        for duty in self._duties:
            if time.monotonic() >= duty.due_at:
                duty.due_at = time.monotonic() + duty.every_s
                trouble = self._trouble_in(duty)
                if trouble and all(trouble != other.trouble for other in self._duties):
                    log.warning("%s coldlap keeps trying.", trouble)
                duty.trouble = trouble

    def _trouble_in(self, duty: _Duty) -> str:
        try:
            return said if isinstance(said := duty.do(self._rest), str) else ""
        except ServerError as error:
            # While it was away, it heard no worker's heartbeat.
            self._listening_since = time.monotonic()
            return str(error)
        except (ColdlapError, OSError) as error:
            return str(error)
        except Exception as error:  # Not even a bug in a duty may end the schedules.
            return f"coldlap itself failed: {error!r}."

    def _end_dead_runs(self, rest: Rest) -> None:
        """Ends the runs that nothing works on any more, which Prefect would show as going for ever.

        An automation on missed heartbeats would take minutes, and leave their jobs without results.
        """
        heartbeats_tell = time.monotonic() - self._listening_since > _WORKER_DEAD.total_seconds()
        for run in rest.runs_in("PENDING", "RUNNING", "CANCELLING"):
            if why := _cause_of_death(rest, run, heartbeats_tell=heartbeats_tell):
                if process := run.labels.get(Label.PROCESS):
                    give_up(self._home, jobs.unfinished(self._home.db, process=process), why)
                # It may have ended by itself since it was listed.
                if rest.run(run.id).state_id == run.state_id:
                    kind = "CANCELLED" if run.state.type == "CANCELLING" else "CRASHED"
                    rest.set_state(run.id, kind, message=why, force=True)


def show_pauses(rest: Rest) -> None:
    """Keeps a deployment's pause, its schedules and its tag `paused` alike.

    Prefect's list shows only the last two. Whichever switch differs from the tag was moved.
    """
    for found in rest.deployments():
        path = f"deployments/{found['id']}"
        switches = {found["paused"], *(not each["active"] for each in found["schedules"])}
        if (paused := PAUSED not in found["tags"]) in switches:
            for each in found["schedules"]:
                if each["active"] == paused:
                    rest.send("PATCH", f"{path}/schedules/{each['id']}", {"active": not paused})
            if found["paused"] != paused:
                rest.send("POST", f"{path}/{'pause' if paused else 'resume'}_deployment")
            tags = [tag for tag in found["tags"] if tag != PAUSED] + [PAUSED] * paused
            rest.send("PATCH", path, {"tags": tags})


def _cause_of_death(rest: Rest, run: FlowRun, *, heartbeats_tell: bool) -> str | None:
    if (age := now() - run.state.timestamp) < _RELABELLED:
        return None
    process, worker = run.labels.get(Label.PROCESS, ""), run.labels.get(Label.WORKER, "")
    pending, ours = run.state.type == "PENDING", run.work_pool_name == WORK_POOL
    if (not pending and has_died(process)) or (ours and has_died(worker)):
        return "The process that ran it died."
    if ours and worker and heartbeats_tell:
        lately = {"last_heartbeat_time": {"after_": now() - _WORKER_DEAD}}
        heard = rest.find(f"work_pools/{WORK_POOL}/workers", workers=lately)
        if worker not in {each["name"] for each in heard}:
            return "Its worker has not been heard from."
    # As when the server's answer to a worker that took the run was lost.
    return "Its process never started." if ours and pending and age > _NEVER_STARTED else None


def _tidy(home: Home, pools: Sequence[Pool]) -> None:
    for pool in pools:
        driver_for(pool, home).tidy()


def _skip_backlogs(rest: Rest) -> None:
    """Of each schedule's runs that are late, only the newest is left to catch up."""
    late = [run for run in due_runs(rest, "SCHEDULED") if run.work_pool_name == WORK_POOL]
    newest = {run.deployment_id: run for run in reversed(late)}
    for run in late:
        if run is not newest[run.deployment_id]:
            skip(rest, run)


def _retry_or_tell(rest: Rest) -> None:
    recent = {"after_": now() - timedelta(days=1)}
    for run in rest.runs_in("FAILED", "CRASHED", expected_start_time=recent):
        ours = run.work_pool_name == WORK_POOL and PART not in run.tags
        if not ours or run.labels.get(Label.NOTIFIED) == run.state_id:
            continue
        if (delay_s := retry_delay_s(run)) is not None:
            _retry(rest, run, delay_s)
            continue
        subject = f"coldlap: the run {run.name} {run.state.name}".lower()
        if notify(subject, f"{run.state.message}\n{run_page(rest.api, run.id)}"):
            rest.label(run.id, {Label.NOTIFIED: run.state_id})


def _retry(rest: Rest, run: FlowRun, delay_s: float) -> None:
    retries = run.labels.get(Label.RETRIES, 0) + 1
    # Counted first, so that no failure of the server can make the retries endless.
    rest.label(run.id, {Label.RETRIED_AFTER: run.run_count, Label.RETRIES: retries})
    rest.set_state(
        run.id,
        "SCHEDULED",
        name="AwaitingRetry",
        message=f"Retry {retries} of at most {len(RETRY_DELAYS_S)}, after: {run.state.message}",
        state_details={"scheduled_time": run.state.timestamp + timedelta(seconds=delay_s)},
    )


def _tell_changes(home: Home) -> None:
    """Sends what a command has confirmed. While one is at work, it may yet find the cause."""
    (alert if working_since(home.db) == math.inf else send_alerts)(home, notify)


def _tell_silence(home: Home) -> None:
    if new := [each for each in silent(home.db) if not each.reported]:
        lines = (
            f"{each.title}: no trusted result for {span(each.silent_s)}. "
            f"See the runs of the deployment {each.deployment}."
            for each in new
        )
        if notify(f"coldlap: {len(new)} series went silent", "\n".join(lines)):
            mark_reported(home.db, (each.series for each in new))


def _span_in(variable: str) -> float | None:
    try:
        return seconds_in(text) if (text := os.environ.get(variable)) else None
    except ValueError as error:
        raise InputError(f"{variable}: {error}.") from None
