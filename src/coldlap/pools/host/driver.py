"""The host pool: this machine, leased like any device."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim, Lease
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.pools.base import DeviceState, Driver
from coldlap.pools.host import machine, processes
from coldlap.pools.host.lap import LiveLap
from coldlap.pools.host.settings import Settings
from coldlap.runtimes.python import environment_of
from coldlap.store import leases
from coldlap.store.home import Home


def hold_host(home: Home, claim: Claim, timeout_s: float) -> AbstractContextManager[Lease]:
    """Laps and exports both take this lease, so that neither runs during a lap."""
    return hold(home, claim, lambda: [Candidate(machine.host_id(), ready=True)], timeout_s)


class ReservedHost:
    def __init__(self, pool: Settings, lease: Lease) -> None:
        self.pool = pool
        self.lease = lease
        self.device = machine.this_machine()
        self._versions: dict[str, dict[str, str]] = {}

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        for slot, workload in enumerate(batch):
            with self.open_lap(workload) as live:
                live.run(1 if workload.program.tokenizer else 3, self.pool.lap_s)
                lap = live.finish()
            yield lap.but(slot=slot)

    @contextmanager
    def open_lap(self, workload: Workload) -> Iterator[LiveLap]:
        start = processes.forked if self.pool.forks else processes.started_afresh
        with start(workload.build) as process:
            live = LiveLap(process, workload, self.pool)
            yield live
        self._fingerprint(workload, live.cores)

    def _fingerprint(self, workload: Workload, cores: Sequence[int]) -> None:
        build = workload.build
        if build.sha256 not in self._versions:
            self._versions[build.sha256] = environment_of(build.path).versions
        versions = self._versions[build.sha256]
        learnt = {name: versions.get(name, "unknown") for name in ("python", "torch", "executorch")}
        learnt["threads"] = str(workload.params["threads"])
        learnt["affinity"] = ",".join(map(str, cores)) or "not pinned"
        self.device = self.device.but(fingerprint=self.device.fingerprint | learnt)


class PoolDriver(Driver[Settings]):
    attempts = 1

    @contextmanager
    def reserve(self, claim: Claim) -> Iterator[ReservedHost]:
        with hold_host(self.home, claim, self.pool.wait_timeout_s) as lease:
            yield ReservedHost(self.pool, lease)

    def devices(self) -> list[DeviceState]:
        device = machine.this_machine()
        lease = leases.active(self.home.db).get(device.id)
        state = DeviceState(
            id=device.id,
            pool=self.pool.name,
            product=device.product,
            state="leased" if lease else "ready",
            holder=lease.holder if lease else None,
            conditions=machine.conditions(),
            ready_in_s=None if lease else 0,
        )
        return [state]

    def checkup(self) -> Iterator[Finding]:
        device, load, cores = machine.this_machine(), os.getloadavg()[0], os.cpu_count() or 1
        yield Finding(
            subject="host", status="ok", detail=f"{device.product}, {cores} cores, {device.os}"
        )
        if load > max(cores - self.pool.threads, 0.5):
            detail = f"{load:.1f} on {cores} cores. Stop other work, or expect wide intervals."
            yield Finding(subject="host load", status="warning", detail=detail)
