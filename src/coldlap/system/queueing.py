"""Tells how much of a timing was spent waiting for a core that another process had."""

from collections.abc import Callable
from pathlib import Path
from time import process_time_ns

_SCHEDULER = Path("/proc/thread-self/schedstat")


def with_queueing(timed: Callable[[], int]) -> tuple[int, int | None]:
    """The nanoseconds that `timed` returns, and its wait in Linux's run queue, if that is told.

    Taking off only this wait, unlike using CPU time, keeps whatever the work itself sleeps for.
    """
    before_ns, cpu_ns = _queued_ns(), process_time_ns()
    sample_ns = timed()
    cpu_ns, after_ns = process_time_ns() - cpu_ns, _queued_ns()
    if before_ns is None or after_ns is None:
        return sample_ns, None
    # A wait just outside the timing, or one for this process's own threads, must not count.
    return sample_ns, max(0, min(after_ns - before_ns, sample_ns - cpu_ns))


def _queued_ns() -> int | None:
    try:
        return int(_SCHEDULER.read_bytes().split()[1])
    except OSError:
        return None
