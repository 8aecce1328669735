"""Calls into an object that lives in a child process of any Python environment."""

import json
import logging
import signal
import socket
import sys
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any, Self

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.words import span
from coldlap.system import serving
from coldlap.system.child import Child, how_it_ended
from coldlap.system.clock import pause

log = logging.getLogger(__name__)

_REMIND_S = 60


class Channel:
    """The caller's end. A failure at the other end is a `ProgramError`, unless it is killed."""

    def __init__(
        self,
        end: socket.socket,
        exit_status: Callable[[], int | None],
        last_output: Callable[[], str],
    ) -> None:
        self.connection = Connection(end.detach())
        self._exit_status = exit_status
        self._last_output = last_output

    def call(
        self,
        what: str,
        timeout_s: float,
        method: str,
        handing: socket.socket | None = None,
        /,
        **arguments: object,
    ) -> Any:
        """`what` names the work in messages, as in "The export". `handing` follows the call."""
        try:
            self.connection.send_bytes(json.dumps([method, arguments]).encode())
            if handing:
                send_handle(self.connection, handing.fileno(), 0)
            return self._reply(what, timeout_s)
        except (EOFError, ConnectionError):
            status = self._exit_status()
            # These signals come from outside: from the kernel short of memory, or from a person.
            kind = DeviceError if status in (-signal.SIGKILL, -signal.SIGTERM) else ProgramError
            raise kind(self._failure(f"{what} {how_it_ended(status)}.").args[0]) from None

    def _reply(self, what: str, timeout_s: float) -> Any:
        start = reminded = time.monotonic()
        while (at := time.monotonic()) < start + timeout_s:
            pause()
            if at - reminded > _REMIND_S:
                log.info("%s has run for %s", what, span(at - start))
                reminded = at
            if not self.connection.poll(0.2):
                continue
            kind, content = json.loads(self.connection.recv_bytes())
            if kind == "value":
                return content
            if kind == "refusal":
                raise ProgramError(content)
            if kind == "error":
                raise self._failure(f"{what} failed: {content}")
            log.info("%s: %s", what, content)
        raise self._failure(f"{what} did not finish within {span(timeout_s)} and was ended.")

    def _failure(self, message: str) -> ProgramError:
        output = self._last_output()
        return ProgramError(f"{message} Its last output:\n{output}" if output else message)


class Remote(Channel):
    """A new process that serves one instance of `target`, given as `module:Class`."""

    def __init__(
        self, target: str, python: Path | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        mine, theirs = socket.socketpair()
        with mine, theirs:
            argv = [python or sys.executable, serving.__file__, target, str(theirs.fileno())]
            self.child = Child(argv, env=env, pass_fds=[theirs.fileno()])
            super().__init__(mine, lambda: self.child.wait(10), self.child.last_output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.child.close()
        self.connection.close()
