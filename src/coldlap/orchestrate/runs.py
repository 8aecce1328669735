"""The runs and schedules that the Prefect server has, and which runs are taken up again."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from coldlap.core.base import Record
from coldlap.core.request import with_public_labels
from coldlap.core.words import span
from coldlap.orchestrate.environment import PART, PAUSED_BECAUSE, WORK_POOL, Label, run_page
from coldlap.orchestrate.rest import FINAL, FlowRun, NoSuchRunError, Rest, server
from coldlap.store.home import Home
from coldlap.system.clock import now

MOST_LINES = 200
RETRY_DELAYS_S = (5, 15, 30, 60, *[120] * 6)
"""Together they outlast an outage of about 14 minutes, such as a machine that restarts."""

_TOO_OLD_TO_RETRY = timedelta(hours=1)
_NO_NEWS = "Finished in state Completed()"
"""Prefect says so of every task, without naming it."""


class RunState(Record):
    id: str
    name: str
    url: str
    flow: str
    deployment: str | None
    state: str
    ended: bool
    succeeded: bool
    message: str | None
    parameters: dict[str, Any]
    started_at: datetime
    """Or when it was due, if it has not started."""
    asked_by: str
    will_be_retried: bool = False


class Line(Record):
    timestamp: datetime
    level: int
    message: str


class RunLog(RunState):
    lines: tuple[Line, ...]
    """The last of them, with those of its child runs."""


class ScheduleState(Record):
    name: str
    description: str
    schedule: str
    next_at: datetime | None
    paused: bool
    why_paused: str | None


def list_runs(
    home: Home, limit: int = 50, offset: int = 0, ids: list[str] | None = None
) -> list[RunState]:
    """Newest first, without child runs and a schedule's coming ones. `ids` picks some of them."""
    due = {"expected_start_time": {"before_": now()}, "parent_task_run_id": {"is_null_": True}}
    chosen = due if ids is None else {"id": {"any_": list(filter(_is_uuid, ids))}}
    with server(home) as rest:
        order = "EXPECTED_START_TIME_DESC"
        found = rest.find("flow_runs", flow_runs=chosen, sort=order, limit=limit, offset=offset)
        runs = [FlowRun.model_validate(each) for each in found if each["state"]]
        if ids is None and not offset:
            coming = rest.runs_in("SCHEDULED", expected_start_time={"after_": now()})
            later = [run for run in coming if not run.auto_scheduled]
            runs[:0] = sorted(later, key=lambda run: run.expected_start_time, reverse=True)
        return _states(rest, runs)


def state_of(home: Home, run: str) -> RunState:
    _require_uuid(run)
    with server(home) as rest:
        return _states(rest, [rest.run(run)])[0]


def log_of(home: Home, run: str) -> RunLog:
    state = state_of(home, run)
    with server(home) as rest:
        children = rest.find("flow_runs", flow_runs={"parent_flow_run_id": {"any_": [run]}})
        whose = {"flow_run_id": {"any_": [run, *(child["id"] for child in children)]}}
        lines = rest.find("logs", logs=whose, sort="TIMESTAMP_DESC", limit=MOST_LINES)
    news = [line for line in reversed(lines) if line["message"] != _NO_NEWS]
    if state.succeeded or not state.ended:  # There is nothing for a person to resume.
        news = [line for line in news if "--resume" not in line["message"]]
    return RunLog(**state.model_dump(), lines=news)


def cancel(home: Home, run: str) -> None:
    """The run restores its devices and ends within seconds. One that has ended is left as it is."""
    _require_uuid(run)
    with server(home) as rest:
        cancel_run(rest, rest.run(run))


def cancel_run(rest: Rest, run: FlowRun) -> None:
    # A suspended run has no process that a worker would stop. One that still runs stops itself.
    if retry_delay_s(run) is not None or run.state.type == "PAUSED":
        rest.set_state(run.id, "CANCELLED", force=True)
    elif run.state.type not in FINAL:
        rest.set_state(run.id, "CANCELLED" if run.state.type == "SCHEDULED" else "CANCELLING")


def list_schedules(home: Home) -> list[ScheduleState]:
    with server(home) as rest:
        found = [_schedule(rest, each) for each in rest.deployments() if each["schedules"]]
    return sorted(found, key=lambda each: each.name)


def has_ended(run: FlowRun) -> bool:
    return run.state.type in FINAL and retry_delay_s(run) is None


def retry_delay_s(run: FlowRun) -> float | None:
    """The wait before a run that the lab lost is taken up again, or None if it is left as it is.

    A flow's own `retries` would miss a killed process, and an automation cannot tell whose fault a
    failure was. So coldlap decides, and Prefect runs it again under the same id, which resumes it.
    """
    # A flow that does not use coldlap's frame cannot resume, and would do all its work again.
    can_resume = Label.PROCESS in run.labels or not run.run_count
    lost = {"CRASHED": can_resume, "FAILED": run.labels.get(Label.RETRYABLE)}.get(run.state.type)
    # The parent of a child run is retried in its place.
    if not lost or run.work_pool_name != WORK_POOL or PART in run.tags:
        return None
    retries: int = run.labels.get(Label.RETRIES, 0)
    is_recent = now() - run.state.timestamp < _TOO_OLD_TO_RETRY
    return RETRY_DELAYS_S[retries] if is_recent and retries < len(RETRY_DELAYS_S) else None


def due_runs(rest: Rest, *states: str, **filters: object) -> list[FlowRun]:
    """The schedules' runs that are due, newest first. One that awaits a retry has had its turn."""
    found = [
        run
        for run in rest.runs_in(*states, expected_start_time={"before_": now()}, **filters)
        if run.auto_scheduled and not (run.run_count and run.state.type == "SCHEDULED")
    ]
    return sorted(found, key=lambda run: run.expected_start_time, reverse=True)


def skip(rest: Rest, run: FlowRun) -> None:
    why = "A later run of this schedule takes its place."
    rest.set_state(run.id, "CANCELLED", name="Skipped", message=why, force=True)


def _states(rest: Rest, runs: Sequence[FlowRun]) -> list[RunState]:
    ids = {"id": {"any_": [run.id for run in runs]}}
    names = {
        each["id"]: each["name"]
        for what in ("flows", "deployments")
        for each in rest.find(what, flow_runs=ids)
    }
    return [
        RunState(
            id=run.id,
            name=run.name,
            parameters=with_public_labels(run.parameters),
            url=run_page(rest.api, run.id),
            flow=names.get(run.flow_id, ""),
            deployment=names.get(run.deployment_id),
            state=run.state.name or "Unknown",
            ended=has_ended(run),
            succeeded=run.state.type == "COMPLETED",
            message=run.state.message,
            started_at=run.start_time or run.expected_start_time,
            asked_by=run.labels.get(Label.ASKED_BY) or _origin(run),
            will_be_retried=retry_delay_s(run) is not None
            or (run.state.type == "SCHEDULED" and bool(run.labels.get(Label.RETRIES))),
        )
        for run in runs
    ]


def _origin(run: FlowRun) -> str:
    if run.auto_scheduled:
        return "its schedule"
    return "Prefect's form or API" if run.deployment_id else "a command"


def _schedule(rest: Rest, deployment: Any) -> ScheduleState:
    rule = deployment["schedules"][0]["schedule"]
    every = f"every {span(rule['interval'])}" if "interval" in rule else ""
    paused = deployment["paused"] or not deployment["schedules"][0]["active"]
    description, _, why = (deployment["description"] or "").partition(PAUSED_BECAUSE)
    why = why.strip() or "It was paused in Prefect. Resume it there."
    ahead = {
        "deployment_id": {"any_": [deployment["id"]]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"after_": now()},
    }
    found = [] if paused else rest.find("flow_runs", flow_runs=ahead)
    coming = [run for run in found if run["auto_scheduled"]]
    return ScheduleState(
        name=deployment["name"],
        description=description,
        schedule=f"{rule['cron']} ({rule.get('timezone') or 'UTC'})" if "cron" in rule else every,
        next_at=min((run["expected_start_time"] for run in coming), default=None),
        paused=paused,
        why_paused=why if paused else None,
    )


def _is_uuid(run: str) -> bool:
    try:
        return str(UUID(run)) == run
    except ValueError:
        return False


def _require_uuid(run: str) -> None:
    if not _is_uuid(run):
        raise NoSuchRunError("No Prefect run made this, so Prefect knows nothing of it.")
