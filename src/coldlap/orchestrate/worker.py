"""This machine's Prefect worker, in a child process."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from coldlap.orchestrate.environment import SERVED, WORK_POOL, prefect_settings, queue_of
from coldlap.store.home import Home
from coldlap.system import collect_garbage_less
from coldlap.system.child import Child
from coldlap.system.machine import this_process

STOP_S = 30
"""How long its flow runs get to restore their devices."""


def start_worker(
    lab: Path,
    home: Home,
    api: str,
    pools: Sequence[str],
    queues: Sequence[str],
    dashboard: str | None,
) -> Child:
    settings = prefect_settings(home) | {
        "PREFECT_API_URL": api,
        "PREFECT_WORKER_QUERY_SECONDS": "2",
        "PREFECT_WORKER_PREFETCH_SECONDS": "0",
        "PREFECT_WORKER_HEARTBEAT_SECONDS": "15",
        # This covers runs that are cancelled before their process has started.
        "PREFECT_WORKER_ENABLE_CANCELLATION": "true",
        "COLDLAP_HOME": str(home.path),
        "COLDLAP_LAB": str(lab),
        "COLDLAP_PYTHON": sys.executable,
        SERVED: ",".join(pools),
    }
    if dashboard:
        settings["COLDLAP_DASHBOARD_URL"] = dashboard
    argv = [sys.executable, "-P", "-m", __name__, *queues, *map(queue_of, pools)]
    return Child(argv, env=settings, log=home.log("worker"))


async def _work(*queues: str) -> None:
    """Runs Prefect's process worker, and lets its flow runs clean up when it is stopped."""
    collect_garbage_less()
    from prefect.workers.process import ProcessWorker

    # By this name, whoever is on the same machine can tell at once that it has died.
    worker = ProcessWorker(WORK_POOL, list(queues), this_process(), create_pool_if_not_found=False)
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    working = asyncio.create_task(worker.start())
    await asyncio.wait([working, asyncio.create_task(stop.wait())], return_when="FIRST_COMPLETED")
    if working.done():
        return working.result()
    told: set[psutil.Process] = set()
    while runs := set(psutil.Process().children()):
        for run in runs - told:
            with suppress(psutil.NoSuchProcess):
                run.terminate()
        told |= runs
        await asyncio.sleep(0.2)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_work(*sys.argv[1:]))
