"""A fresh process for each lap."""

import atexit
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from coldlap.core.runtime import Build
from coldlap.system.remote import Channel, Remote

_IMPORT_TIMEOUT_S = 600
# A forked process inherits no threads, so the libraries must not have started any.
_ENV = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}

_zygotes: dict[tuple[Path, str], Remote] = {}
_lock = threading.RLock()


def warm(build: Build) -> Remote:
    """Starts importing the runtime, which takes seconds that other work can overlap."""
    with _lock:
        key = (build.path, build.sha256)
        if key in _zygotes and _zygotes[key].child.process.poll() is not None:
            _zygotes.pop(key).close()
        if key not in _zygotes:
            _zygotes[key] = Remote("coldlap.runners.child.zygote:Zygote", build.path, _ENV)
        return _zygotes[key]


@contextmanager
def started_afresh(build: Build) -> Iterator[Channel]:
    with Remote("coldlap.runners.child.lap:LapRunner", build.path, _ENV) as process:
        process.call(f"The import of runtime {build.name}", _IMPORT_TIMEOUT_S, "hello")
        yield process


@contextmanager
def forked(build: Build) -> Iterator[Channel]:
    zygote = warm(build)
    mine, theirs = socket.socketpair()
    with theirs, _talking_to(zygote):
        what = f"The import of runtime {build.name}"
        pid = zygote.call(what, _IMPORT_TIMEOUT_S, "fork", theirs)
    output_at = zygote.child.output_size()

    @cache
    def end() -> int:
        with _talking_to(zygote):
            return int(zygote.call("The end of a lap", 60, "end", pid=pid))

    channel = Channel(mine, end, lambda: zygote.child.last_output(output_at))
    try:
        yield channel
    finally:
        channel.connection.close()
        if not zygote.connection.closed:
            end()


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
