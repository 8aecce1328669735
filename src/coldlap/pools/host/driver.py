"""The host pool: this machine, leased like any device."""

import os
import platform
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim, Lease
from coldlap.core.pool import Architecture, Device
from coldlap.core.runtime import RuntimeSpec
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.pools.base import DeviceState, Driver
from coldlap.pools.host.lap import SYSTEM, conditions, cores_for, run_laps, system_file, warm
from coldlap.pools.host.settings import Settings
from coldlap.runners.base import runner_of
from coldlap.runtimes.python import environment_of, resolve_python
from coldlap.store import leases
from coldlap.store.home import Home
from coldlap.system.clock import pause
from coldlap.system.machine import available_gb, total_gb

# A loaded program also holds a packed copy of its weights, and working memory.
_MEMORY_PER_BYTE = 3
_MOST_REST_S = 120
"""After a lap without rest. A machine with a fan is cold again by then."""


class PoolDriver(Driver[Settings]):
    @contextmanager
    def reserve(self, claim: Claim) -> Iterator["ReservedHost"]:
        with hold_host(self.home, claim, self.pool.wait_timeout_s) as lease:
            yield ReservedHost(self.pool, lease)

    def start_early(self, runtime: RuntimeSpec) -> None:
        if self.pool.forks and runtime.python:
            warm(resolve_python(runtime))

    def architecture(self) -> Architecture:
        system, architecture = platform.system(), platform.machine()
        if system != "Linux" or architecture not in ("aarch64", "x86_64"):
            raise InputError(
                f"A release or a wheel runs only on Linux, and this machine has {system} on "
                f"{architecture}. Install it in a Python environment, and name that with `python:` "
                "in a runtime's file."
            )
        return "aarch64" if architecture == "aarch64" else "x86_64"

    def devices(self) -> list[DeviceState]:
        device = this_machine()
        state = DeviceState(
            id=device.id,
            pool=self.pool.name,
            product=device.product,
            state="ready",
            conditions=conditions(),
            ready_in_s=0,
        )
        return [state.under(leases.active(self.home.db).get(device.id))]

    def checkup(self) -> Iterator[Finding]:
        device, load, cores = this_machine(), os.getloadavg()[0], os.cpu_count() or 1
        yield Finding(
            subject="host", status="ok", detail=f"{device.product}, {cores} cores, {device.os}"
        )
        if load > max(cores - self.pool.threads, 0.5):
            detail = f"{load:.1f} on {cores} cores. Stop other work, or expect wide intervals."
            yield Finding(subject="host load", status="warning", detail=detail)


class ReservedHost:
    def __init__(self, pool: Settings, lease: Lease) -> None:
        self.pool = pool
        self.lease = lease
        self.device = this_machine()
        self._rest_s = 0.0
        self._versions: dict[str, dict[str, str]] = {}

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        limit = self.pool.max_other_cores
        for slot, workload in enumerate(batch):
            pause(self._rest_s)
            (lap,) = self._run([workload])
            self._rest_s = min(workload.sustain_s / 2, _MOST_REST_S)
            if limit is not None and (lap.other_cores or 0) > limit:
                lap = lap.but(marks=(f"other processes kept more than {limit} cores busy",))
            yield lap.but(slot=slot)

    def turns(self, sides: Sequence[Workload]) -> list[Lap] | None:
        """A crowded machine crowds all sides alike, so it marks none of these laps."""
        able = all(runner_of(side).abilities.turns for side in sides)
        return self._run(sides) if able and fit_together(sides) else None

    def _run(self, workloads: Sequence[Workload]) -> list[Lap]:
        laps = run_laps(self.pool, workloads)
        self._fingerprint(workloads[-1])
        return laps

    def _fingerprint(self, workload: Workload) -> None:
        build, threads = workload.build, int(workload.params.get("threads", self.pool.threads))
        learnt = {"executorch": build.version or "unknown"}
        if runner_of(workload).abilities.in_python:
            if build.sha256 not in self._versions:
                self._versions[build.sha256] = environment_of(build.path).versions
            versions = self._versions[build.sha256]
            learnt = {
                key: versions.get(key, "unknown") for key in ("python", "torch", "executorch")
            }
        cores = cores_for(threads, self.pool.cores)
        learnt |= {"threads": str(threads), "affinity": ",".join(map(str, cores)) or "not pinned"}
        self.device = self.device.but(fingerprint=self.device.fingerprint | learnt)


def hold_host(home: Home, claim: Claim, timeout_s: float) -> AbstractContextManager[Lease]:
    """Leases this machine. Exports take this lease too, so that none runs during a lap."""
    return hold(home, claim, lambda: [Candidate(socket.gethostname(), ready=True)], timeout_s)


def fit_together(sides: Sequence[Workload]) -> bool:
    return _MEMORY_PER_BYTE * sum(side.program.bytes for side in sides) < available_gb() * 2**30


def this_machine() -> Device:
    cpu = re.search(r"^model name\s*: (.+)", system_file(Path("/proc/cpuinfo")), re.MULTILINE)
    product = cpu[1] if cpu else platform.machine()
    fingerprint = {
        "cpu": product,
        "cores": str(os.cpu_count()),
        "memory_gb": f"{total_gb():.0f}",
        "os": platform.platform(),
        "governor": system_file(SYSTEM / "system/cpu/cpu0/cpufreq/scaling_governor") or "unknown",
    }
    os_name = f"{platform.system()} {platform.release()}"
    return Device(id=socket.gethostname(), product=product, os=os_name, fingerprint=fingerprint)
