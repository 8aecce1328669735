"""Keeps long-lived child processes running."""

import logging
import time
from collections.abc import Callable

from coldlap.system.child import Child, how_it_ended

log = logging.getLogger(__name__)

_RESTART_S = 10


class Service:
    def __init__(self, name: str, start: Callable[[], Child], stop_s: float) -> None:
        self.name, self._start, self._stop_s = name, start, stop_s
        self.child, self._started_at = start(), time.monotonic()

    def revive(self) -> None:
        status = self.child.process.poll()
        if status is None or time.monotonic() - self._started_at < _RESTART_S:
            return
        said = self.child.last_output(lines=1)
        log.warning(
            "The %s %s, and is started again. It last said: %s",
            self.name,
            how_it_ended(status),
            said,
        )
        self.child.close()
        self.child, self._started_at = self._start(), time.monotonic()

    def close(self) -> None:
        self.child.close(self._stop_s)
