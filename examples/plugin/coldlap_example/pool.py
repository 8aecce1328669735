"""`kind: wrapped` starts each lap on this machine through a command, such as `nice`."""

import os
import platform
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import ClassVar

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim, Lease
from coldlap.core.pool import Architecture, Device, Platform, Pool
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.pools.base import DeviceState, Driver
from coldlap.runners.base import runner_of
from coldlap.runners.order import Order

DEVICE = Device(id=platform.node(), product=platform.machine(), os=platform.system())


class Settings(Pool):
    """The keys of the pool's file."""

    driver: ClassVar[str] = "coldlap_example.pool:WrappedDriver"

    platform: Platform = "linux"
    runtime: str = "installed"
    threads: int = 1
    wrapper: tuple[str, ...]


class WrappedDriver(Driver[Settings]):
    @contextmanager
    def reserve(self, claim: Claim) -> Iterator["Reserved"]:
        ready = [Candidate(DEVICE.id, ready=True)]
        with hold(self.home, claim, lambda: ready, self.pool.wait_timeout_s) as lease:
            yield Reserved(self.pool, lease)

    def architecture(self) -> Architecture:
        return "x86_64" if platform.machine() == "x86_64" else "aarch64"

    def devices(self) -> list[DeviceState]:
        return [DeviceState(id=DEVICE.id, pool=self.pool.name, state="ready")]

    def checkup(self) -> Iterator[Finding]:
        yield Finding(subject="wrapper", status="ok", detail=" ".join(self.pool.wrapper))


@dataclass
class Reserved:
    pool: Settings
    lease: Lease
    device: Device = DEVICE

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        for slot, workload in enumerate(batch):
            yield self._lap(workload).but(slot=slot)

    def _lap(self, workload: Workload) -> Lap:
        runner, build = runner_of(workload), workload.build
        order = Order(
            program=str(workload.program.path),
            data=tuple(map(str, workload.program.data)),
            method=workload.method,
            inputs=workload.inputs and str(workload.inputs.path),
            threads=int(workload.params["threads"]),
            iterations=max(20, workload.least_iterations),
        )
        where = {
            name: str(path) for name, path in runner.files_for(build, workload.program).items()
        }
        argv, env = runner.command(build, order, where)
        started_at, start = datetime.now(UTC), time.monotonic()
        try:
            done = subprocess.run(
                [*self.pool.wrapper, *argv], env=os.environ | env, capture_output=True, text=True
            )
        except OSError as error:
            raise DeviceError(f"The wrapper did not start: {error}. Check its name.") from None
        if done.returncode:
            raise ProgramError(runner.cause(done.stdout + done.stderr) or "The runner failed.")
        timings = runner.read(done.stdout, order)
        return Lap(
            started_at=started_at,
            duration_s=time.monotonic() - start,
            samples_ms=timings.samples_ms,
            values=timings.values,
        )
