"""Tells how fast this lap's core is now, and how long the lap has waited for cores."""

import os
from contextlib import suppress
from pathlib import Path
from time import perf_counter_ns, process_time_ns

import numpy as np

_PASSES = 5


class SpeedCheck:
    """A fixed workload that is like a model: mostly multiplying, and some reading of memory."""

    kind = f"NumPy {np.__version__}"

    def __init__(self) -> None:
        self._matrix, self._product = np.ones((2, 128, 128), np.float32)
        self._lines = np.ones(2**20, np.float32)[::16]
        self._pass_ns()

    def time_ns(self) -> tuple[str, int]:
        """The best of a few passes, since the first ones only fill the caches."""
        return self.kind, min(self._pass_ns() for _ in range(_PASSES))

    def _pass_ns(self) -> int:
        start = perf_counter_ns()
        for _ in range(16):
            np.matmul(self._matrix, self._matrix, out=self._product)
        self._lines.sum()
        return perf_counter_ns() - start


class Queueing:
    """Counts from when it is made how long this process's threads wait in Linux's run queue."""

    def __init__(self, threads: int) -> None:
        has_cores = hasattr(os, "sched_getaffinity")
        self._cores = min(threads, len(os.sched_getaffinity(0))) if has_cores else threads
        self._queued_ns, self._cpu_ns, self._at_ns = (
            _queued_ns(),
            process_time_ns(),
            perf_counter_ns(),
        )

    def total_ns(self) -> int | None:
        """None where the system does not tell. A wait for one of its own threads does not count."""
        unused_ns = self._cores * (perf_counter_ns() - self._at_ns)
        unused_ns -= process_time_ns() - self._cpu_ns
        if self._queued_ns is None or (now_ns := _queued_ns()) is None:
            return None
        return max(0, min(now_ns - self._queued_ns, unused_ns))


def thread_queued_ns(folder: Path = Path("/proc/thread-self")) -> int | None:
    with suppress(OSError):
        return int((folder / "schedstat").read_bytes().split()[1])
    return None


def _queued_ns() -> int | None:
    waits = [thread_queued_ns(each) for each in Path("/proc/self/task").glob("*")]
    return sum(filter(None, waits)) if waits and waits[0] is not None else None
