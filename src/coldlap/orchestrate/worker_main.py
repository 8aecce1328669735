"""The process of a Prefect process worker, which lets its flow runs clean up when it is stopped."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

import psutil

from coldlap.orchestrate.environment import WORK_POOL
from coldlap.system import collect_garbage_less
from coldlap.system.machine import this_process


async def main(*queues: str) -> None:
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
    asyncio.run(main(*sys.argv[1:]))
