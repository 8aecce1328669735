"""Child processes that never outlive coldlap: commands, services, and objects to call into."""

import json
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any, NamedTuple, Self

from coldlap.core.errors import ColdlapError, DeviceError, ProgramError
from coldlap.core.words import span
from coldlap.system import serving
from coldlap.system.clock import pause

log = logging.getLogger(__name__)

MAX_LOG_BYTES = 2**26
_RESTART_S = 10
_REMIND_S = 60
# Leads the process group, and ends it when its input closes, as it does when coldlap dies.
_WATCHDOG = ("/bin/sh", "-c", "trap '' TERM INT; read _; kill -s KILL 0")
_TAIL_BYTES = 8192
_CHATTER = re.compile(r"cpuinfo_utils|Resetting threadpool|^W\d{4} [\d:.]+ +\d+ .*torch/")


class Child:
    """A command and all that it starts. Its output goes to `log`, or to a scratch file."""

    def __init__(
        self,
        argv: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        pass_fds: Sequence[int] = (),
        log: Path | None = None,
    ) -> None:
        self._output = log.open("w+b") if log else tempfile.TemporaryFile()  # noqa: SIM115
        self._watchdog = subprocess.Popen(
            _WATCHDOG,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self.process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                pass_fds=pass_fds,
                process_group=self._watchdog.pid,
            )
        except BaseException:
            self._end_group()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self, timeout_s: float) -> int | None:
        """The exit status, or None at the deadline."""
        deadline = time.monotonic() + timeout_s
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(0.1)
            pause()
        return self.process.returncode

    def output_size(self) -> int:
        return os.fstat(self._output.fileno()).st_size

    def output(self, since: int = 0) -> str:
        size = self.output_size() - since
        return os.pread(self._output.fileno(), size, since).decode(errors="replace")

    def last_output(self, lines: int = 6) -> str:
        text = self.output(max(0, self.output_size() - _TAIL_BYTES))
        kept = [line for line in text.splitlines() if line.strip() and not _CHATTER.search(line)]
        return "\n".join(kept[-lines:])

    def trim_output(self, max_bytes: int) -> None:
        """Starts the output afresh, from its last lines, once it has grown so large."""
        if self.output_size() > max_bytes:
            kept = self.output(self.output_size() - max_bytes // 64).partition("\n")[2]
            # The command writes through the same open file, so it goes on from here.
            os.ftruncate(self._output.fileno(), os.lseek(self._output.fileno(), 0, os.SEEK_SET))
            os.write(self._output.fileno(), kept.encode())

    def close(self, grace_s: float = 0) -> None:
        """Ends the whole group, after giving the command itself this long to stop."""
        if grace_s:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(grace_s)
        self._end_group()
        self.process.kill()
        self.process.wait()

    def _end_group(self) -> None:
        if self._watchdog.returncode is None:
            self._watchdog.communicate()
        self._output.close()


class Finished(NamedTuple):
    status: int | None
    """None if it was ended at the deadline."""
    output: str


def run_command(
    argv: Sequence[str | Path],
    timeout_s: float,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Finished:
    with Child(argv, env=env, cwd=cwd) as child:
        return Finished(child.wait(timeout_s), child.output())


def how_it_ended(status: int | None) -> str:
    if status is None or status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name
    return f"was killed by {name}" + (", perhaps for want of memory" if name == "SIGKILL" else "")


class Service:
    """A child that is started again when it ends."""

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


class Channel:
    """Calls an object in a child. Its failure is a `ProgramError`, unless the child was killed."""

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
            raise kind(self._with_output(f"{what} {how_it_ended(status)}.")) from None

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
                raise ProgramError(self._with_output(f"{what} failed: {content}"))
            log.info("%s: %s", what, content)
        late = f"{what} did not finish within {span(timeout_s)} and was ended."
        raise ProgramError(self._with_output(late))

    def _with_output(self, message: str) -> str:
        output = self._last_output()
        return f"{message} Its last output:\n{output}" if output else message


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
