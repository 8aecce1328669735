"""Takes turns with other laps in a ring of named pipes, and times the wait for a core."""

from collections.abc import Callable
from io import FileIO
from pathlib import Path
from time import perf_counter, process_time_ns

from coldlap.runners.order import Order
from coldlap.system.serving import RefusalError

_GO, _MORE, _STOP = b"g", b"m", b"s"


def take_turns(order: Order, start: Callable[[], None], turn: Callable[[], int]) -> None:
    """`start` loads and warms up. `turn` times a few iterations, and says how many there are."""
    assert order.wait
    assert order.pass_to
    # Opening a pipe waits for its other end, so one lap must open the two in the other order.
    ends = [(order.wait, "r"), (order.pass_to, "w")][:: -1 if order.first else 1]
    with FileIO(*ends[0]) as one, FileIO(*ends[1]) as other:
        wait, pass_to = (other, one) if order.first else (one, other)

        def received() -> bytes:
            if not (token := wait.read(1)):
                raise RefusalError("The lap that this one took turns with ended early.")
            return bytes(token)

        def after_passing(token: bytes) -> bytes:
            pass_to.write(token)
            return received()

        if not order.first:
            received()
            start()
            token = after_passing(_MORE)
            while token != _STOP:
                wants_more = turn() < order.iterations or token == _MORE
                token = after_passing(_MORE if wants_more else _GO)
            pass_to.write(_STOP)
            return
        start()
        token = after_passing(_MORE)
        end, timed = perf_counter() + order.seconds, 0
        while token == _MORE or timed < order.iterations or perf_counter() < end:
            timed = turn()
            token = after_passing(_GO)
        after_passing(_STOP)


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
