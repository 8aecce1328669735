"""One phone on an adb server. Every call has a timeout, and fails only with `DeviceError`."""

import struct
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from selectors import EVENT_READ, DefaultSelector
from typing import Any, BinaryIO

import adbutils

from coldlap.core.errors import DeviceError
from coldlap.core.words import span
from coldlap.pools.adb.listing import ABSENT
from coldlap.pools.adb.server import FAILURES, Server
from coldlap.system.clock import pause

# Frames of adb's shell protocol. adbutils can neither stream it nor send input.
_FRAME = struct.Struct("<BI")
_STDIN, _EXIT, _CLOSE_STDIN = 0, 3, 4
_INPUT_BYTES = 2048


class Phone:
    def __init__(self, server: Server, address: str) -> None:
        self.server, self.address = server, address
        self._device = server.device(address)

    def run(self, command: str, stdin: bytes = b"", extra_s: float = 0) -> str:
        """A command's output, errors included. It runs even while the process is stopping."""
        deadline = time.monotonic() + self.server.timeout_s + extra_s
        with self._calling():
            chunks = self._shell(command, stdin, lambda: deadline - time.monotonic())
            return b"".join(chunks).decode(errors="replace")

    def lines(self, command: str, silence_s: float) -> Generator[str, None, None]:
        """A long command's output as it comes. Closing this hangs up on the command."""
        heard_at, pending = time.monotonic(), b""

        def left_s() -> float:
            pause()
            return heard_at + silence_s - time.monotonic()

        with self._calling(), closing(self._shell(command, b"", left_s)) as chunks:
            for chunk in chunks:
                *whole, pending = (pending + chunk).split(b"\n")
                yield from (line.decode(errors="replace") for line in whole)
                heard_at = time.monotonic()

    def push(self, source: BinaryIO, path: str) -> None:
        with self._calling():
            self._device.sync.push(_Interruptible(source), path)

    def restart_as_root(self) -> str:
        """What adbd answers, which can be a refusal."""
        with self._calling():
            return str(self._device.root()).strip()

    def _shell(
        self, command: str, stdin: bytes, left_s: Callable[[], float]
    ) -> Generator[bytes, None, None]:
        with self._device.open_transport() as connection:
            connection.send_command(f"shell,v2,raw:{command}")
            connection.check_okay()
            for start in range(0, len(stdin), _INPUT_BYTES):
                part = stdin[start : start + _INPUT_BYTES]
                connection.send(_FRAME.pack(_STDIN, len(part)) + part)
            connection.send(_FRAME.pack(_CLOSE_STDIN, 0))
            while True:
                _await(connection, left_s)
                kind, size = _FRAME.unpack(connection.read_exact(_FRAME.size))
                data = connection.read_exact(size)
                if kind == _EXIT:
                    return
                yield data

    @contextmanager
    def _calling(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except (TimeoutError, adbutils.AdbTimeout):
            waited = span(time.monotonic() - started)
            raise DeviceError(f"The phone gave no answer, after {waited}. Restart it.") from None
        except (*FAILURES, struct.error) as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> DeviceError:
        listed = next((each for each in self.server.phones() if each.address == self.address), None)
        if str(error) == "FAIL":  # adbutils drops the reason that adbd gives.
            return DeviceError("The phone refused a file, as it does when full. Free some space.")
        state = listed.problem if listed else ABSENT
        said = f" adb said: {error}." if isinstance(error, adbutils.AdbError) else ""
        unclear = f"its cable was pulled, or it or the adb server restarted.{said} Check the cable"
        return DeviceError(f"The connection to the phone was lost: {state or unclear}.")


def _await(connection: Any, left_s: Callable[[], float]) -> None:
    with DefaultSelector() as selector:
        selector.register(connection.conn, EVENT_READ)
        while (remaining_s := left_s()) > 0:
            if selector.select(min(remaining_s, 0.25)):
                return
    raise TimeoutError


class _Interruptible:
    """Lets Ctrl-C into the push of a large file."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source

    def read(self, _size: int) -> bytes:
        pause()
        return self._source.read(64 * 1024)  # The most that a frame holds. adbutils asks for 4096.
