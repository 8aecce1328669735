"""One Linux board behind SSH."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from typing import IO, BinaryIO

from coldlap.core.errors import DeviceError
from coldlap.core.words import span
from coldlap.pools.shell.attached.transport import SU_PROMPTS_S, Shell, await_input, lines_in
from coldlap.pools.shell.identity import Identity
from coldlap.pools.shell.script import scripts_for
from coldlap.pools.shell.tags import Tags
from coldlap.pools.ssh.client import Client
from coldlap.pools.ssh.identity import read_identity
from coldlap.pools.ssh.settings import Settings
from coldlap.system.clock import pause

_BEGIN = b"coldlap-begin\n"
# The login shell may be fish or csh, and may print a greeting. So it gets only this plain line,
# and sh reads the real command from its input.
_READ_COMMAND = """sh -c 'read -r c; echo coldlap-begin; eval "$(printf %b "$c")" 2>&1'"""
_SSH_FAILED = 255


class Board(Shell):
    def __init__(self, pool: Settings, host: str) -> None:
        self.address, self._timeout_s = host, pool.call_timeout_s
        self.client = Client(pool, host)

    def run(self, command: str, stdin: bytes = b"", extra_s: float = 0) -> str:
        deadline = time.monotonic() + self._timeout_s + extra_s
        chunks = self._output(command, [stdin], lambda: deadline - time.monotonic())
        return b"".join(chunks).decode(errors="replace")

    def lines(self, command: str, silence_s: float) -> Generator[str, None, None]:
        ended = threading.Event()

        def signs_of_life() -> Iterator[bytes]:
            while not ended.wait(self._timeout_s / 2):
                yield b"\n"

        try:
            yield from lines_in(
                lambda left_s: self._output(command, signs_of_life(), left_s), silence_s
            )
        finally:
            ended.set()

    def push(self, source: BinaryIO, path: str) -> None:
        sent_at = time.monotonic()

        def chunks() -> Iterator[bytes]:
            nonlocal sent_at
            while chunk := source.read(2**16):
                yield chunk
                sent_at = time.monotonic()

        def left_s() -> float:
            pause()
            return sent_at + self._timeout_s - time.monotonic()

        if said := b"".join(self._output(f"cat >{path}", chunks(), left_s)):
            raise DeviceError(
                f"The board refused a file: {said.decode(errors='replace').strip()[-200:]}. "
                "Free some space, or name another folder in the pool's file."
            )

    def identify(self, *, try_root: bool = False) -> Identity:
        command = f"{scripts_for('linux').identify}\nroot={int(try_root)}\nidentity"
        return read_identity(Tags(self.run(command, extra_s=SU_PROMPTS_S * try_root)), self.address)

    def _output(
        self, command: str, stdin: Iterable[bytes], left_s: Callable[[], float]
    ) -> Generator[bytes, None, None]:
        line = command.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n"
        started, greeting = time.monotonic(), b""
        with tempfile.TemporaryFile() as errors:
            ssh = self.client.start(_READ_COMMAND, errors)
            assert ssh.stdin and ssh.stdout  # noqa: PT018
            threading.Thread(target=_write, args=(ssh.stdin, line, stdin), daemon=True).start()
            try:
                with closing(ssh.stdout):
                    for chunk in _read(ssh.stdout, left_s):
                        if _BEGIN not in greeting:
                            greeting += chunk
                            chunk = greeting.partition(_BEGIN)[2]
                        yield chunk
                status = ssh.wait()
            except TimeoutError:
                self.client.disconnect()
                waited = span(time.monotonic() - started)
                raise DeviceError(
                    f"The board gave no answer, after {waited}. Check its network, or restart it."
                ) from None
            finally:
                ssh.kill()
                ssh.wait()
            errors.seek(0)
            said = errors.read().decode(errors="replace")
        if status == _SSH_FAILED or status < 0:
            raise self.client.failure("The connection to the board was lost", said)
        if _BEGIN not in greeting:
            said += greeting.decode(errors="replace")
            raise self.client.failure("The board's login does not run `sh`", said)


def _write(pipe: IO[bytes], first: bytes, rest: Iterable[bytes]) -> None:
    # The reader tells of a command that ended early. It may have closed the source by then.
    with suppress(OSError, ValueError), pipe:
        for chunk in chain([first], rest):
            pipe.write(chunk)
            pipe.flush()


def _read(pipe: IO[bytes], left_s: Callable[[], float]) -> Iterator[bytes]:
    while True:
        await_input(pipe, left_s)
        if not (chunk := os.read(pipe.fileno(), 2**16)):
            return
        yield chunk
