"""Copies a run's files to idle devices, so that the next run can start at once on any of them."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from coldlap.core.errors import DeviceError, ProgramError, WaitExpiredError
from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.attached.staging import Staging
from coldlap.pools.shell.attached.transport import Shell
from coldlap.pools.shell.files import DeviceFile, files_for
from coldlap.store.home import Home

log = logging.getLogger(__name__)

_CLAIM = Claim(holder="copying files", scheduled=True)


def copy_to_devices(
    pool: AttachedPool, home: Home, devices: Mapping[str, Shell], workloads: Sequence[Workload]
) -> None:
    """It evicts nothing, and passes over a device that anyone is waiting for."""
    files: dict[DeviceFile, None] = {}
    for workload in workloads:
        with suppress(ProgramError):  # Its job has failed for that reason already.
            files |= dict.fromkeys(files_for(pool.system, workload))

    def copy(device: str) -> None:
        staging = Staging(pool, devices[device])
        try:
            storage = staging.storage()
            size = sum(file.size for file in storage.missing(files))
            if 0 < size <= storage.free_bytes - pool.keep_free_mb * 1e6:
                with hold(home, _CLAIM, lambda: [Candidate(device, ready=True)], timeout_s=0):
                    staging.stage(list(files))
        except WaitExpiredError:
            pass
        except DeviceError as error:
            log.info("%s gets this run's files when it needs them: %s", device, error)

    with ThreadPoolExecutor() as threads:
        list(threads.map(copy, devices))
