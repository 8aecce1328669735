"""Takes turns with other laps, in a ring of named pipes."""

from collections.abc import Callable
from io import FileIO
from time import perf_counter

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
