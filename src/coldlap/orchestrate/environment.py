"""The names that coldlap uses on a Prefect server, its settings, and which server to talk to."""

import os
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from coldlap.core.addresses import split_login, without_secrets
from coldlap.core.base import Record
from coldlap.store.home import Home
from coldlap.system.files import replacing
from coldlap.system.machine import has_died
from coldlap.system.network import bypass_proxy, credentials

WORK_POOL = "coldlap"
MAIN_QUEUE = "default"
SERVED = "COLDLAP_POOLS"
"""A worker tells its flow runs which pools it serves in this variable."""
PART = "pool-part"
"""The deployment of the child runs that measure one pool, and their tag."""
DIRECT = "dashboard-"
"""With a flow's name after it, the deployment of that flow which has no defaults."""
TAG = "coldlap"
SCHEDULED = "scheduled"
"""The tag of a child run whose parent is scheduled."""
PAYS = "pays-for-language-models"
"""The tag of a deployment whose file says `pay_for_language_models: true`, and of its runs."""
RETRIED = "retried"
"""The tag of a child run whose parent was taken up again."""
PAUSED = "paused"
"""The tag of a deployment that is paused."""
PAUSED_BECAUSE = "\n\n**Paused.** "
"""In a deployment's description, the reason follows this."""
WORKER_ALIVE = timedelta(seconds=60)
"""A pool has a worker for this long after its queue was last asked for runs."""


class Label:
    """The labels that coldlap keeps on a flow run, or reads from it."""

    PROCESS = "coldlap.process"
    WORKER = "prefect.worker.name"
    ASKED_BY = "coldlap.asked_by"
    RETRIES = "coldlap.retries"
    RETRYABLE = "coldlap.retryable"
    """Whether another try could help, should the run fail."""
    RETRIED_AFTER = "coldlap.retried_after"
    """The run's count of starts when coldlap last asked for another."""
    MEASURED = "coldlap.measured"
    """How many of the run's jobs were measured when its latest try began."""
    NOTIFIED = "coldlap.notified"
    """The id of the final state of which people were told."""


class Addresses(Record):
    """Where this home's `coldlap up` serves."""

    api: str
    dashboard: str | None
    process: str
    lab: Path
    pools: tuple[str, ...]

    @property
    def ui(self) -> str:
        return ui_of(self.api)


def ui_of(api: str) -> str:
    """Without any credentials that the address holds."""
    return without_secrets(api).rstrip("/").removesuffix("/api")


def run_page(api: str, flow_run: object) -> str:
    """`PREFECT_UI_URL` is the address by which other machines know the server."""
    return f"{ui_of(os.environ.get('PREFECT_UI_URL') or api)}/v2/runs/flow-run/{flow_run}"


def queue_of(pool: str) -> str:
    return "pool-" + "".join("_" if sign in "/%&<>?#" else sign for sign in pool)


def entry_point(flow: str, *, own: bool) -> str:
    """Where a worker finds a lab's own flow or an experiment's, wherever the lab lies there."""
    return f"coldlap.orchestrate.flows.{'own' if own else 'experiment'}_{flow}"


def joined_api() -> str | None:
    """The user's own server. A login in its address goes into `prefect_settings` instead."""
    return split_login(os.environ.get("PREFECT_API_URL", ""))[1].partition("?")[0] or None


def dashboard_url() -> str | None:
    return without_secrets(os.environ.get("COLDLAP_DASHBOARD_URL", "")) or None


def prefect_settings(home: Home) -> dict[str, str]:
    """Our defaults, for whichever of them the user's environment leaves unset."""
    ours = {
        "PREFECT_HOME": str(home.path / "prefect"),
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
        "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
        "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    }
    if secret := credentials():
        ours["PREFECT_API_AUTH_STRING"] = secret
    settings = {key: os.environ.get(key, value) for key, value in ours.items()}
    # Prefect writes its server's address into logs, and never its auth string.
    if (api := joined_api()) and api != (given := os.environ["PREFECT_API_URL"]):
        settings["PREFECT_API_URL"] = api
        if login := split_login(given)[0]:
            settings["PREFECT_API_AUTH_STRING"] = login if ":" in login else f"{login}:"
    return settings


def reach_directly(home: Home, *hosts: str | None) -> None:
    """A server that is joined may well lie behind the proxy. That of `up` does not."""
    up = running_up(home)
    bypass_proxy(*hosts, urlsplit(up.api).hostname if up else None)


def announce(home: Home, addresses: Addresses | None) -> None:
    if addresses is None:
        (home.path / "up.json").unlink(missing_ok=True)
        return
    with replacing(home.path / "up.json") as scratch:
        scratch.write_text(addresses.model_dump_json())


def running_up(home: Home) -> Addresses | None:
    try:
        addresses = Addresses.model_validate_json((home.path / "up.json").read_bytes())
    except (OSError, ValueError):
        return None
    return None if has_died(addresses.process) else addresses


def lasting_api(home: Home) -> str | None:
    """The user's own server, or else that of `coldlap up`."""
    up = running_up(home)
    return joined_api() or (up.api if up else None)
