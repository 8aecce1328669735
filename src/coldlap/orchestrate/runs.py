"""The runs and schedules that the Prefect server has, and cancelling a run.

A run's state with its log.
"""

from datetime import datetime
from typing import Any
from uuid import UUID

from coldlap.core.base import Record
from coldlap.core.errors import InputError
from coldlap.core.request import with_public_labels
from coldlap.core.words import span
from coldlap.orchestrate.environment import ASKED_BY_LABEL, PAUSED_BECAUSE, run_page, ui_of
from coldlap.orchestrate.rest import Rest, server
from coldlap.orchestrate.retries import retry_delay_s
from coldlap.store.home import Home
from coldlap.system.clock import now

_FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class NoSuchRunError(InputError):
    """The server answered, and does not have the run."""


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
    """Newest first, without child runs and those not yet due. `ids` picks some of them."""
    due = {"before_": now().isoformat()}
    wanted = {"expected_start_time": due, "parent_task_run_id": {"is_null_": True}}
    chosen = wanted if ids is None else {"id": {"any_": list(filter(_is_uuid, ids))}}
    with server(home) as rest:
        order = {"sort": "EXPECTED_START_TIME_DESC", "limit": limit, "offset": offset}
        return _states(rest, rest.find("flow_runs", flow_runs=chosen, **order))


def state_of(home: Home, run: str) -> RunState:
    _require_uuid(run)
    with server(home) as rest:
        return read_state(rest, run)


def read_state(rest: Rest, run: str) -> RunState:
    return _states(rest, [_read(rest, run)])[0]


def cancel(home: Home, run: str) -> None:
    """It restores its devices and ends within seconds. One that has ended is left as it is."""
    with server(home) as rest:
        kind = (found := _read(rest, run))["state_type"]
        lost = retry_delay_s(found) is not None
        if lost or kind not in _FINAL:
            state = {"type": "CANCELLED" if lost or kind == "SCHEDULED" else "CANCELLING"}
            rest.send("POST", f"/flow_runs/{run}/set_state", state=state, force=lost)


def list_schedules(home: Home) -> list[ScheduleState]:
    with server(home) as rest:
        found = sorted(rest.deployments().items())
        return [_schedule(rest, each) for _, each in found if each["schedules"]]


def _schedule(rest: Rest, deployment: Any) -> ScheduleState:
    rule = deployment["schedules"][0]["schedule"]
    paused = deployment["paused"] or not deployment["schedules"][0]["active"]
    description, _, why = (deployment["description"] or "").partition(PAUSED_BECAUSE)
    ahead = {
        "deployment_id": {"any_": [deployment["id"]]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"after_": now().isoformat()},
    }
    coming = [] if paused else rest.find("flow_runs", flow_runs=ahead)
    return ScheduleState(
        name=deployment["name"],
        description=description,
        schedule=rule.get("cron")
        or (f"every {span(rule['interval'])}" if "interval" in rule else ""),
        next_at=min((run["expected_start_time"] for run in coming), default=None),
        paused=paused,
        why_paused=(why.strip() or "It was paused in Prefect. Resume it there.")
        if paused
        else None,
    )


def _is_uuid(run: str) -> bool:
    try:
        return str(UUID(run)) == run
    except ValueError:
        return False


def _require_uuid(run: str) -> None:
    if not _is_uuid(run):
        raise NoSuchRunError("No Prefect run made this, so Prefect knows nothing of it.")


def _read(rest: Rest, run: str) -> Any:
    _require_uuid(run)
    if not (found := rest.find("flow_runs", flow_runs={"id": {"any_": [run]}})):
        raise NoSuchRunError(f"The Prefect server {ui_of(rest.api)} does not have this run.")
    return found[0]


def _states(rest: Rest, runs: list[Any]) -> list[RunState]:
    ids = {"id": {"any_": [run["id"] for run in runs]}}
    names = {
        each["id"]: each["name"]
        for what in ("flows", "deployments")
        for each in rest.find(what, flow_runs=ids)
    }
    return [
        RunState(
            id=run["id"],
            name=run["name"],
            parameters=with_public_labels(run["parameters"]),
            url=run_page(rest.api, run["id"]),
            flow=names.get(run["flow_id"], ""),
            deployment=names.get(run["deployment_id"]),
            state=run["state_name"] or "Unknown",
            ended=run["state_type"] in _FINAL and retry_delay_s(run) is None,
            succeeded=run["state_type"] == "COMPLETED",
            message=(run["state"] or {}).get("message"),
            started_at=run["start_time"] or run["expected_start_time"] or run["created"],
            asked_by=run["labels"].get(ASKED_BY_LABEL) or _origin(run),
        )
        for run in runs
    ]


def _origin(run: Any) -> str:
    if run["auto_scheduled"]:
        return "its schedule"
    return "Prefect's form or API" if run["deployment_id"] else "a command"


MOST_LINES = 200
_NO_NEWS = "Finished in state Completed()"
"""Prefect says so of every task, without naming it."""


class Line(Record):
    timestamp: datetime
    level: int
    message: str


class RunLog(RunState):
    lines: tuple[Line, ...]
    """The last of them, with those of its child runs."""


def log_of(home: Home, run: str) -> RunLog:
    state = state_of(home, run)
    with server(home) as rest:
        children = rest.find("flow_runs", flow_runs={"parent_flow_run_id": {"any_": [run]}})
        whose = {"flow_run_id": {"any_": [run, *(child["id"] for child in children)]}}
        lines = rest.find("logs", logs=whose, sort="TIMESTAMP_DESC", limit=MOST_LINES)
    news = [line for line in reversed(lines) if line["message"] != _NO_NEWS]
    return RunLog(**state.model_dump(), lines=news)
