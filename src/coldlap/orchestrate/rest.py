"""coldlap's one client of Prefect's API.

Prefect's own client takes seconds to import, which no page and no `trigger` should wait for.
"""

import json
import os
import socket
import ssl
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import httpx
from pydantic_core import to_jsonable_python
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from coldlap.core.base import Record
from coldlap.core.errors import ColdlapError, DeviceError, InputError
from coldlap.orchestrate.environment import (
    TAG,
    WORK_POOL,
    WORKER_ALIVE,
    lasting_api,
    prefect_settings,
    queue_of,
    reach_directly,
    ui_of,
)
from coldlap.store.home import Home
from coldlap.system.clock import now

PAGE_TIMEOUT_S, COMMAND_TIMEOUT_S = 5, 60
FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
QUEUES = f"work_pools/{WORK_POOL}/queues"

_BUSY = (408, 429, 502, 503)
"""The server answers 503 while its SQLite database is locked."""


class ServerError(DeviceError):
    """The Prefect server is away, or has failed."""


class NoSuchRunError(InputError):
    """The server answered, and does not have the run."""


class State(Record):
    type: str
    name: str | None = None
    message: str | None = None
    timestamp: datetime


class FlowRun(Record):
    """The fields of Prefect's flow run that coldlap reads."""

    id: str
    name: str
    flow_id: str
    deployment_id: str | None = None
    work_pool_name: str | None = None
    state: State
    state_id: str | None = None
    parameters: dict[str, Any] = {}
    tags: tuple[str, ...] = ()
    labels: dict[str, Any] = {}
    run_count: int = 0
    auto_scheduled: bool = False
    expected_start_time: datetime
    start_time: datetime | None = None


class Queue(Record):
    """The work queue of one pool."""

    description: str | None = None
    """The name of the machine that last began to serve it."""
    last_polled: datetime | None = None

    @property
    def has_worker(self) -> bool:
        return self.last_polled is not None and now() - self.last_polled < WORKER_ALIVE

    @property
    def is_away(self) -> bool:
        """Whether it belongs to another machine, whose worker does not answer."""
        return not self.has_worker and self.description not in (None, "", socket.gethostname())


class Rest:
    """A connection to one server. Its failures are raised as coldlap's errors."""

    def __init__(self, api: str, http: httpx.Client, timeout_s: float) -> None:
        self.api, self._http, self._timeout_s = api, http, timeout_s
        self._has_answered = False

    def send(self, method: str, path: str, body: object = None, *, tolerate: int = 0) -> Any:
        """The answer's JSON, or None if its status is the one to tolerate."""
        patiently = Retrying(
            retry=retry_if_exception(self._may_pass),
            stop=stop_after_delay(self._timeout_s),
            wait=wait_fixed(0.3),
            reraise=True,
        )
        try:
            return patiently(self._request, method, path, to_jsonable_python(body), tolerate)
        except httpx.HTTPError as error:
            raise _explained(error, f"The Prefect server {ui_of(self.api)}") from None

    def find(self, what: str, **filters: object) -> list[Any]:
        """One page of what matches."""
        return list(self.send("POST", f"{what}/filter", filters))

    def find_all(self, what: str, offset: int = 0, **filters: object) -> list[Any]:
        found: list[Any] = []
        while page := self.find(what, offset=offset + len(found), **filters):
            found += page
        return found

    def deployments(self) -> list[Any]:
        """coldlap's own. Others' deployments on a joined server are left out."""
        found = self.find_all("deployments", deployments={"tags": {"all_": [TAG]}})
        return [each for each in found if each["work_pool_name"] == WORK_POOL]

    def queue(self, pool: str) -> Queue:
        """A pool that no machine has served gets an empty one."""
        found = self.find(QUEUES, work_queues={"name": {"any_": [queue_of(pool)]}})
        return Queue.model_validate(found[0] if found else {})

    def run(self, run: str) -> FlowRun:
        if not (found := self.find("flow_runs", flow_runs={"id": {"any_": [run]}})):
            raise NoSuchRunError(f"The Prefect server {ui_of(self.api)} does not have this run.")
        return FlowRun.model_validate(found[0])

    def runs_in(self, *states: str, **filters: object) -> list[FlowRun]:
        wanted = {"state": {"type": {"any_": states}}, **filters}
        return list(map(FlowRun.model_validate, self.find_all("flow_runs", flow_runs=wanted)))

    def set_state(self, run: str, kind: str, *, force: bool = False, **state: object) -> None:
        """Without `force`, Prefect's rules may refuse it. A deleted run is passed over."""
        body = {"state": {"type": kind, **state}, "force": force}
        self.send("POST", f"flow_runs/{run}/set_state", body, tolerate=404)

    def label(self, run: str, labels: Mapping[str, object]) -> None:
        self.send("PATCH", f"flow_runs/{run}/labels", labels, tolerate=404)

    def _request(self, method: str, path: str, body: object, tolerate: int) -> Any:
        answer = self._http.request(method, path, json=body)
        self._has_answered = True
        if answer.status_code == 403:  # A server may be set to want a token against CSRF.
            client = str(uuid.uuid4())
            if (given := self._http.get("csrf-token", params={"client": client})).is_success:
                token = given.json()["token"]
                self._http.headers.update(
                    {"Prefect-Csrf-Client": client, "Prefect-Csrf-Token": token}
                )
                answer = self._http.request(method, path, json=body)
        if answer.status_code == tolerate:
            return None
        return json.loads(answer.raise_for_status().content or "null")

    def _may_pass(self, error: BaseException) -> bool:
        """Whether the server is busy, or was there before and so may be restarting."""
        if isinstance(error, httpx.HTTPStatusError):
            return error.response.status_code in _BUSY
        return self._has_answered and isinstance(error, httpx.TransportError)


@contextmanager
def server(home: Home, timeout_s: float = PAGE_TIMEOUT_S, api: str | None = None) -> Iterator[Rest]:
    """Connects to the user's own server, or else to that of `coldlap up`."""
    if not (api := api or lasting_api(home)):
        raise InputError("No Prefect server runs. Start `coldlap up`, or set PREFECT_API_URL.")
    reach_directly(home)
    try:
        http = httpx.Client(base_url=api, timeout=timeout_s, **_access(home))
    except httpx.InvalidURL:  # Its text can quote part of a password.
        raise InputError(
            f"The Prefect server {ui_of(api)} or its proxy has no valid address. Correct "
            "PREFECT_API_URL, or HTTP_PROXY and HTTPS_PROXY."
        ) from None
    with http:
        yield Rest(api, http, timeout_s)


def require_answer(home: Home, api: str) -> None:
    with server(home, COMMAND_TIMEOUT_S, api) as rest:
        rest.send("GET", "admin/version")


def _explained(error: httpx.HTTPError, name: str) -> ColdlapError:
    if not isinstance(error, httpx.HTTPStatusError):
        return ServerError(
            f"{name} does not answer ({error}). Start it again, or unset PREFECT_API_URL."
        )
    status = error.response.status_code
    if status in (409, 422):
        return InputError(f"{name} refused it: {error.response.text[:500]}")
    if status >= 500 or status in _BUSY:
        return ServerError(f"{name} answered {status}. See its log, and try again.")
    return InputError(
        f"{name} answered {status}. "
        "Check that the address ends in /api, and set PREFECT_API_AUTH_STRING=USER:PASSWORD."
    )


def _access(home: Home) -> dict[str, Any]:
    """What Prefect's own client would take from the environment."""
    settings = dict(os.environ) | prefect_settings(home)
    user, _, password = settings.get("PREFECT_API_AUTH_STRING", "").partition(":")
    headers = json.loads(settings.get("PREFECT_CLIENT_CUSTOM_HEADERS") or "{}")
    if key := settings.get("PREFECT_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    unchecked = settings.get("PREFECT_API_TLS_INSECURE_SKIP_VERIFY", "").lower() in ("1", "true")
    file = settings.get("PREFECT_API_SSL_CERT_FILE")
    verify = not unchecked and (ssl.create_default_context(cafile=file) if file else True)
    return {"auth": (user, password) if user else None, "headers": headers, "verify": verify}
