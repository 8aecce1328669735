"""Copies a run's files to idle phones, so that the next run can start at once on any of them."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from coldlap.core.errors import DeviceError, ProgramError, WaitExpiredError
from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.core.unit import UnitStatus
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.pools.adb.phone import Phone
from coldlap.pools.adb.server import Server
from coldlap.pools.adb.settings import Settings
from coldlap.pools.adb.staging import stage, storage_of
from coldlap.pools.shell.files import PhoneFile, files_for
from coldlap.store.home import Home

log = logging.getLogger(__name__)

_CLAIM = Claim(holder="copying files", scheduled=True)


def copy_to_phones(
    pool: Settings,
    home: Home,
    server: Server,
    phones: Sequence[UnitStatus],
    workloads: Sequence[Workload],
) -> None:
    """It evicts nothing, and passes over a phone that anyone is waiting for."""
    files: dict[PhoneFile, None] = {}
    for workload in workloads:
        with suppress(ProgramError):  # Its job has failed for that reason already.
            files |= dict.fromkeys(files_for(workload))
    keep_free_bytes = pool.keep_free_mb * 1e6

    def copy(seen: UnitStatus) -> None:
        phone = Phone(server, seen.address)
        try:
            storage = storage_of(phone)
            size = sum(file.size for file in storage.missing(files))
            if 0 < size <= storage.free_bytes - keep_free_bytes:
                with hold(home, _CLAIM, lambda: [Candidate(seen.id, ready=True)], timeout_s=0):
                    stage(phone, list(files), keep_free_bytes)
        except WaitExpiredError:
            pass
        except DeviceError as error:
            log.info("%s gets this run's files when it needs them: %s", seen.id, error)

    with ThreadPoolExecutor() as threads:
        list(threads.map(copy, phones))
