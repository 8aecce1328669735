"""Time, and the one way to wait, so that Ctrl-C or a cancel reaches every thread."""

import threading
from datetime import UTC, datetime

stopping = threading.Event()
"""Set while the process winds its work down."""


class Interrupted(BaseException):
    """Raised in a waiting thread once the process is stopping. It is not a result, so no error."""


def now() -> datetime:
    return datetime.now(UTC)


def pause(seconds: float = 0) -> None:
    """Sleep, or raise `Interrupted`. Clean-up code must not call this."""
    if stopping.wait(max(seconds, 0)):
        raise Interrupted
