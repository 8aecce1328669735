"""Takes out of a timing the time for which other processes had the core."""

from collections.abc import Callable
from pathlib import Path
from time import process_time

_SCHEDULER = Path("/proc/thread-self/schedstat")


def less_queueing(timed: Callable[[], float]) -> tuple[float, float]:
    """The milliseconds that `timed` returns, and the same less its wait in Linux's run queue.

    Unlike CPU time, this keeps whatever the work itself sleeps or waits for.
    """
    queued_ms, cpu_s = _queued_ms(), process_time()
    sample_ms = timed()
    cpu_ms, queued_ms = (process_time() - cpu_s) * 1000, _queued_ms() - queued_ms
    # A wait just outside the timing, or one for this process's own threads, must not come off.
    return sample_ms, min(sample_ms, max(sample_ms - queued_ms, cpu_ms))


def _queued_ms() -> float:
    try:
        return int(_SCHEDULER.read_bytes().split()[1]) / 1e6
    except OSError:
        return 0
