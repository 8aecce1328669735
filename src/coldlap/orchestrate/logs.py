"""A run's state with its log."""

from datetime import datetime

from coldlap.core.base import Record
from coldlap.orchestrate.rest import server
from coldlap.orchestrate.runs import RunState, state_of
from coldlap.store.home import Home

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
