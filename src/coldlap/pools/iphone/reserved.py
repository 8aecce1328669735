"""Runs laps on one leased iPhone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Lease
from coldlap.core.pool import Device
from coldlap.pools.iphone.app import app_of
from coldlap.pools.iphone.launch import SCRIPT, read_launch, variables, work_key
from coldlap.pools.iphone.settings import Settings
from coldlap.system.child import run_command

_STAGING_S = 900


@dataclass
class ReservedIPhone:
    pool: Settings
    device: Device
    lease: Lease
    scratch: Path
    output: str = ""
    """Of the latest launch."""

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        for slot, workload in enumerate(batch):
            self.output = self._launch(workload)
            yield read_launch(self.output, workload, self.pool.cooldown).but(slot=slot)

    def _launch(self, workload: Workload) -> str:
        pool, app, work = self.pool, app_of(workload.build), self.scratch / work_key(workload)
        (plan := work.with_suffix(".xctestrun")).write_bytes(app.xctestrun)
        env = variables(workload, pool.cooldown, pool.lap_timeout_s) | {
            "UDID": self.device.id,
            "WORK": str(work),
            "APP": str(app.path),
            "XCTESTRUN": str(plan),
            "SIGN": pool.signing_identity,
        }
        gate_s = pool.cooldown.max_wait_s + pool.cooldown.blind_rest_s
        return run_command(
            ["bash", SCRIPT], _STAGING_S + gate_s + pool.lap_timeout_s, env=env
        ).output
