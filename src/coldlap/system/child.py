"""Child processes that have a deadline or are kept running, and that never outlive coldlap."""

import logging
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from coldlap.core.errors import ColdlapError
from coldlap.system.clock import pause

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
