"""Makes a process of coldlap's own start and end sooner."""

import atexit
import gc


def collect_garbage_less() -> None:
    """Imports make many objects that live for ever. Looking through them takes a third longer."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
