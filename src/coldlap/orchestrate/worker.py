"""Starts this machine's Prefect worker."""

import sys
from collections.abc import Sequence

from coldlap.lab.lab import Lab
from coldlap.lab.preview import pool_missing_setup
from coldlap.lab.runtimes import has_runtime
from coldlap.orchestrate.environment import SERVED, prefect_settings, queue_of
from coldlap.store.home import Home
from coldlap.system.child import Child

STOP_S = 30
"""How long its flow runs get to restore their devices."""


def pools_served(lab: Lab, home: Home, named: Sequence[str] | None) -> list[str]:
    """Those named, or else each pool whose devices and runtime this machine has."""
    if named:
        return [lab.pool(name).name for name in named]
    return [
        pool.name
        for pool in lab.pools.values()
        if has_runtime(lab, pool) and not pool_missing_setup(pool, home)
    ]


def start_worker(
    lab: Lab,
    home: Home,
    api: str,
    pools: Sequence[str],
    queues: Sequence[str] = (),
    dashboard: str | None = None,
) -> Child:
    settings = prefect_settings(home) | {
        "PREFECT_API_URL": api,
        "PREFECT_WORKER_QUERY_SECONDS": "2",
        "PREFECT_WORKER_PREFETCH_SECONDS": "0",
        "PREFECT_WORKER_HEARTBEAT_SECONDS": "15",
        # This covers runs that are cancelled before their process has started.
        "PREFECT_WORKER_ENABLE_CANCELLATION": "true",
        "COLDLAP_HOME": str(home.path),
        "COLDLAP_LAB": str(lab.root),
        "COLDLAP_PYTHON": sys.executable,
        SERVED: ",".join(pools),
    }
    if dashboard:
        settings["COLDLAP_DASHBOARD_URL"] = dashboard
    argv = [
        sys.executable,
        "-P",
        "-m",
        "coldlap.orchestrate.worker_main",
        *queues,
        *map(queue_of, pools),
    ]
    return Child(argv, env=settings, log=home.log("worker"))
