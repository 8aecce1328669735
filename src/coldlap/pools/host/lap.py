"""A lap on the host, which stays alive between iterations so that two can take turns."""

import os
import time
from statistics import median

from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.pools.host import machine
from coldlap.pools.host.settings import Settings
from coldlap.system.clock import now
from coldlap.system.remote import Channel

_MB_A_MIB = 2**20 / 1e6


class LiveLap:
    """Loads the program and warms it up."""

    def __init__(self, process: Channel, workload: Workload, pool: Settings) -> None:
        self._process, self._workload, self._pool = process, workload, pool
        self._threads = int(workload.params["threads"])
        self.cores = machine.cores_for(self._threads, pool.cores)
        self._started_at, self._start = now(), time.monotonic()
        self._before, self._busy_s = machine.conditions(), machine.busy_s()
        self._samples_ms: list[float] = []
        self._load_ms = process.call(
            "The runner",
            pool.lap_timeout_s,
            "load",
            path=str(workload.program.path),
            params=workload.params,
            cores=self.cores,
            language=bool(workload.program.tokenizer),
        )
        self._warmup_ms = self._run(least=1, seconds=pool.warmup_s, warmup=True)

    def run(self, iterations: int, seconds: float = 0) -> list[float]:
        """Times at least so many iterations, for at least so long."""
        samples_ms = self._run(least=iterations, seconds=seconds)
        self._samples_ms += samples_ms
        return samples_ms

    def turn(self, iterations: int) -> list[tuple[float, float]]:
        """Each iteration's time: as it was, and less its wait for a core."""
        timed = self._process.call(
            "The runner", self._pool.lap_timeout_s, "turn", iterations=iterations
        )
        self._samples_ms += [round(sample_ms, 6) for sample_ms, _ in timed]
        return [(sample_ms, own_ms) for sample_ms, own_ms in timed]

    def finish(self) -> Lap:
        found = self._process.call("The runner", self._pool.lap_timeout_s, "finish")
        duration_s = time.monotonic() - self._start
        others_s = machine.busy_s() - self._busy_s - found["cpu_s"]
        other_cores = round(min(max(others_s / duration_s, 0), os.cpu_count() or 1), 2)
        values = {"load_ms": self._load_ms} | self._rates(found["first_token_ms"])
        if found["peak_mb"]:
            values["peak_memory_mb"] = found["peak_mb"] * _MB_A_MIB
        limit = self._pool.max_other_cores
        crowded = limit is not None and other_cores > limit
        return Lap(
            started_at=self._started_at,
            duration_s=duration_s,
            samples_ms=tuple(self._samples_ms),
            warmup_ms=tuple(self._warmup_ms),
            values=values,
            before=self._before,
            after=machine.conditions(),
            other_cores=other_cores,
            marks=(f"other processes kept more than {limit} cores busy",) if crowded else (),
            notes=self._notes(),
        )

    def _run(self, **arguments: float) -> list[float]:
        samples_ms = self._process.call("The runner", self._pool.lap_timeout_s, "run", **arguments)
        return [round(sample, 6) for sample in samples_ms]

    def _rates(self, first_token_ms: list[float]) -> dict[str, float]:
        """As ExecuTorch counts: the first token belongs to the prefill."""
        if not first_token_ms:
            return {}
        params, prefill_ms = self._workload.params, median(first_token_ms)
        spans = zip(self._samples_ms, first_token_ms, strict=True)
        rates = {
            "first_token_ms": prefill_ms,
            "prefill_tokens_per_s": 1000 * int(params["prompt_tokens"]) / prefill_ms,
        }
        if decoded := int(params["new_tokens"]) - 1:
            rates["decode_tokens_per_s"] = (
                1000 * decoded / median(all_ - first for all_, first in spans)
            )
        return rates

    def _notes(self) -> tuple[str, ...]:
        if self.cores and len(self.cores) < self._threads:
            return (f"{self._threads} threads shared {len(self.cores)} cores. Set fewer threads.",)
        return ()
