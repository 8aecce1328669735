"""Keeps long-lived child processes running."""

import logging
import time
from collections.abc import Callable

from coldlap.core.errors import ColdlapError
from coldlap.system.child import Child, how_it_ended

log = logging.getLogger(__name__)

MAX_LOG_BYTES = 2**26
_RESTART_S = 10


class Service:
    def __init__(self, name: str, start: Callable[[], Child], stop_s: float) -> None:
        self.name, self._start, self._stop_s = name, start, stop_s
        self.child, self._started_at = start(), time.monotonic()
        self._exit_reported = False

    def revive(self) -> None:
        """A start that fails, as on a full disk, is tried again by a later call."""
        if (status := self.child.process.poll()) is None:
            self.child.trim_output(MAX_LOG_BYTES)
            return
        if not self._exit_reported:
            said = self.child.last_output(lines=1)
            ended = f"The {self.name} {how_it_ended(status)}, and is started again."
            log.warning("%s It last said: %s", ended, said)
            self.child.close()
            self._exit_reported = True
        if time.monotonic() - self._started_at >= _RESTART_S:
            self._started_at = time.monotonic()
            try:
                self.child, self._exit_reported = self._start(), False
            except (ColdlapError, OSError) as error:
                log.warning("The %s did not start, and is tried again. %s", self.name, error)

    def close(self) -> None:
        self.child.close(self._stop_s)
