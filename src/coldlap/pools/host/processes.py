"""A fresh process for each lap: started as the runner says, or forked where that is Python."""

import atexit
import os
import select
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from coldlap.core.job import Workload
from coldlap.core.runtime import Build
from coldlap.runners.base import runner_of
from coldlap.runners.order import Order
from coldlap.runners.python import ENVIRONMENT, as_json
from coldlap.system.child import Child
from coldlap.system.remote import Remote

_IMPORT_TIMEOUT_S = 600

_zygotes: dict[tuple[Path, str], Remote] = {}
_lock = threading.RLock()


class Process(Protocol):
    def wait(self, timeout_s: float) -> int | None:
        """The exit status, or None if it still runs."""

    def close(self) -> None:
        """Ends it, if it still runs."""


def started(workload: Workload, order: Order, log: Path, cores: Sequence[int]) -> Process:
    runner, build = runner_of(workload), workload.build
    where = {name: str(path) for name, path in runner.files_for(build, workload.program).items()}
    command = runner.command(build, order, where)
    with _pinned(cores):
        return Child(command.argv, env=command.env, cwd=log.parent, log=log)


def warm(build: Build) -> Remote:
    """Starts importing the runtime, which takes seconds that other work can overlap."""
    with _lock:
        key = (build.path, build.sha256)
        if key in _zygotes and _zygotes[key].child.process.poll() is not None:
            _zygotes.pop(key).close()
        if key not in _zygotes:
            _zygotes[key] = Remote("coldlap.runners.child.lap:Zygote", build.path, ENVIRONMENT)
        return _zygotes[key]


class Forked:
    """A lap of the Python runner, which is spared the seconds that importing torch takes."""

    def __init__(self, build: Build, order: Order, log: Path, cores: Sequence[int]) -> None:
        log.touch()
        self._zygote = warm(build)
        self._status: int | None = None
        self._alive, theirs = socket.socketpair()
        with theirs, _talking_to(self._zygote):
            self._pid = self._zygote.call(
                f"The import of runtime {build.name}",
                _IMPORT_TIMEOUT_S,
                "fork",
                theirs,
                order=as_json(order),
                log=str(log),
                cores=cores,
            )

    def wait(self, timeout_s: float) -> int | None:
        if self._status is None and select.select([self._alive], [], [], timeout_s)[0]:
            self._end()
        return self._status

    def close(self) -> None:
        self._alive.close()
        if self._status is None and not self._zygote.connection.closed:
            self._end()

    def _end(self) -> None:
        with _talking_to(self._zygote):
            self._status = self._zygote.call("The end of a lap", 60, "end", pid=self._pid)


@contextmanager
def _pinned(cores: Sequence[int]) -> Iterator[None]:
    """Pins this thread for a moment, so that a process that it starts is pinned from birth."""
    if not cores:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def _talking_to(zygote: Remote) -> Iterator[None]:
    """A call that is cut short leaves its answer unread, so that zygote is not used again."""
    with _lock:
        try:
            yield
        except BaseException:
            zygote.close()
            raise


@atexit.register
def close_all() -> None:
    with _lock:
        while _zygotes:
            _zygotes.popitem()[1].close()
