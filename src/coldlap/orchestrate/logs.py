"""A run's state and log. They are read over HTTP, so that a page need not wait for Prefect."""

from datetime import datetime
from typing import Any
from uuid import UUID

import httpx

from coldlap.core.base import Record
from coldlap.core.errors import DeviceError, InputError
from coldlap.orchestrate.environment import lasting_api, prefect_settings, run_page, ui_of
from coldlap.store.home import Home

MOST_LINES = 200
_FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
_NO_NEWS = "Finished in state Completed()"
"""Prefect says so of every task, without naming it."""


class Line(Record):
    timestamp: datetime
    level: int
    message: str


class RunLog(Record):
    name: str
    url: str
    state: str
    ended: bool
    message: str | None
    lines: tuple[Line, ...]
    """The last of them, with those of its child runs."""


def log_of(home: Home, run: str) -> RunLog:
    try:
        flow_run = str(UUID(run))
    except ValueError:
        raise InputError("No Prefect run made this, so there is no log.") from None
    if not (api := lasting_api(home)):
        raise InputError("Prefect keeps the log, and no server runs. Start `coldlap up`.")
    user, _, password = prefect_settings(home).get("PREFECT_API_AUTH_STRING", "").partition(":")
    auth = (user, password) if user else None
    try:
        with httpx.Client(base_url=api, auth=auth, timeout=10) as client:
            return _read(client, api, flow_run)
    except httpx.HTTPError as error:
        raise DeviceError(
            f"The Prefect server {ui_of(api)} gave no log ({type(error).__name__}). "
            "Check that it runs, and its credentials."
        ) from None


def _read(client: httpx.Client, api: str, run: str) -> RunLog:
    def find(what: str, **body: object) -> Any:
        return client.post(f"/{what}/filter", json=body).raise_for_status().json()

    if not (found := find("flow_runs", flow_runs={"id": {"any_": [run]}})):
        raise InputError(f"The Prefect server {ui_of(api)} does not have this run, or its log.")
    children = find("flow_runs", flow_runs={"parent_flow_run_id": {"any_": [run]}})
    whose = {"flow_run_id": {"any_": [run, *(child["id"] for child in children)]}}
    lines = find("logs", logs=whose, sort="TIMESTAMP_DESC", limit=MOST_LINES)
    state = found[0]["state"] or {}
    return RunLog(
        name=found[0]["name"],
        url=run_page(api, run),
        state=state.get("name", "Unknown"),
        ended=state.get("type") in _FINAL,
        message=state.get("message"),
        lines=[line for line in reversed(lines) if line["message"] != _NO_NEWS],
    )
