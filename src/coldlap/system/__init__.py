"""This machine: time, interrupts, child processes and files."""

import atexit
import gc


def collect_garbage_less() -> None:
    """Makes a process start and end sooner.

    Imports make many objects that live for ever, and looking through them takes a third longer.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
