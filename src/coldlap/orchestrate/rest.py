"""Prefect's REST API, for pages and commands that should not wait for Prefect's import."""

import json
import os
import ssl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from coldlap.core.errors import DeviceError, InputError
from coldlap.orchestrate.environment import (
    TAG,
    WORK_POOL,
    lasting_api,
    prefect_settings,
    reach_directly,
    ui_of,
)
from coldlap.store.home import Home

PAGE_TIMEOUT_S, COMMAND_TIMEOUT_S = 5, 60


class Rest:
    def __init__(self, api: str, http: httpx.Client, timeout_s: float) -> None:
        self.api, self._http = api, http
        # The server answers 503 while its SQLite database is busy.
        self._patiently = Retrying(
            retry=retry_if_result(lambda answer: answer.status_code == 503),
            stop=stop_after_delay(timeout_s),
            wait=wait_fixed(0.3),
            retry_error_callback=lambda tries: tries.outcome and tries.outcome.result(),
        )

    def send(self, method: str, path: str, **body: object) -> Any:
        answer = self._patiently(self._http.request, method, path, json=body or None)
        if answer.status_code == 403 and "CSRF" in answer.text:
            client = self._http.headers["Prefect-Csrf-Client"] = str(uuid.uuid4())
            token = self._http.get("/csrf-token", params={"client": client}).raise_for_status()
            self._http.headers["Prefect-Csrf-Token"] = token.json()["token"]
            answer = self._http.request(method, path, json=body or None)
        return answer.raise_for_status().json()

    def find(self, what: str, **filters: object) -> list[Any]:
        return list(self.send("POST", f"/{what}/filter", **filters))

    def deployments(self) -> dict[str, Any]:
        """By name. Others' deployments on a joined server are left out."""
        ours, found = {"tags": {"all_": [TAG]}}, list[Any]()
        while page := self.find("deployments", deployments=ours, offset=len(found)):
            found += page
        return {each["name"]: each for each in found if each["work_pool_name"] == WORK_POOL}


@contextmanager
def server(home: Home, timeout_s: float = PAGE_TIMEOUT_S, api: str | None = None) -> Iterator[Rest]:
    """The user's own server, or that of `coldlap up`. Its failures become coldlap's errors."""
    if not (api := api or lasting_api(home)):
        raise InputError("No Prefect server runs. Start `coldlap up`, or set PREFECT_API_URL.")
    reach_directly(home)
    name = f"The Prefect server {ui_of(api)}"
    try:
        with httpx.Client(base_url=api, timeout=timeout_s, **_access(home)) as http:
            yield Rest(api, http, timeout_s)
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        if status in (409, 422):
            raise InputError(f"{name} refused it: {error.response.text[:500]}") from None
        if status >= 500:
            raise DeviceError(f"{name} answered {status}. See its log, and try again.") from None
        raise InputError(
            f"{name} answered {status}. "
            "Check that the address ends in /api, and set PREFECT_API_AUTH_STRING=USER:PASSWORD."
        ) from None
    except httpx.InvalidURL:  # Its text can quote part of a password.
        raise InputError(
            f"{name} or its proxy has no valid address. Correct PREFECT_API_URL, or HTTP_PROXY "
            "and HTTPS_PROXY."
        ) from None
    except httpx.HTTPError as error:
        raise DeviceError(
            f"{name} does not answer ({error}). Start it again, or unset PREFECT_API_URL."
        ) from None


def require_answer(home: Home, api: str) -> None:
    with server(home, COMMAND_TIMEOUT_S, api) as rest:
        rest.send("GET", "/admin/version")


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
