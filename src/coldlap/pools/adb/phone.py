"""One phone on an adb server."""

import struct
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

import adbutils
from tenacity import (
    Retrying,
    retry_if_exception_type,
    retry_if_result,
    stop_after_delay,
    wait_fixed,
)

from coldlap.core.errors import DeviceError
from coldlap.core.finding import Finding, assumption
from coldlap.core.words import span
from coldlap.pools.adb.server import FAILURES, Server
from coldlap.pools.shell.android import read_identity
from coldlap.pools.shell.attached.transport import (
    ABSENT,
    SU_PROMPTS_S,
    Shell,
    await_input,
    lines_in,
)
from coldlap.pools.shell.identity import Identity
from coldlap.pools.shell.script import scripts_for
from coldlap.pools.shell.tags import Tags
from coldlap.system.clock import pause

# Frames of adb's shell protocol. adbutils can neither stream it nor send input.
_FRAME = struct.Struct("<BI")
_STDIN, _EXIT, _CLOSE_STDIN = 0, 3, 4
_INPUT_BYTES = 2048


class Phone(Shell):
    def __init__(self, server: Server, address: str) -> None:
        self.server, self.address = server, address
        self._device = server.device(address)

    def run(self, command: str, stdin: bytes = b"", extra_s: float = 0) -> str:
        deadline = time.monotonic() + self.server.timeout_s + extra_s
        with self._calling():
            chunks = self._shell(command, stdin, lambda: deadline - time.monotonic())
            return b"".join(chunks).decode(errors="replace")

    def lines(self, command: str, silence_s: float) -> Generator[str, None, None]:
        with self._calling():
            yield from lines_in(lambda left_s: self._shell(command, b"", left_s), silence_s)

    def push(self, source: BinaryIO, path: str) -> None:
        with self._calling():
            self._device.sync.push(_Interruptible(source), path)

    def identify(self, *, try_root: bool = False) -> Identity:
        command = f"{scripts_for('android').identify}\nroot={int(try_root)}\nidentity '.*'"
        text = self.run(command, extra_s=SU_PROMPTS_S * try_root)
        identity = read_identity(Tags(text), self.address)
        if not identity.properties:
            raise DeviceError(f"The phone does not answer as Android does: {text.strip()[:200]!r}.")
        return identity

    def may_become_root(self, identity: Identity) -> bool:
        return bool(identity.root) or identity.properties.get("ro.debuggable") == "1"

    def become_root(self) -> Identity:
        """`adb root` drops every connection to the phone, which then takes a moment to return."""
        if (identity := self.identify(try_root=True)).root:
            return identity
        with self._calling():
            if not str(self._device.root()).startswith("restarting"):
                return identity
        return Retrying(
            retry=retry_if_exception_type(DeviceError) | retry_if_result(lambda it: not it.root),
            stop=stop_after_delay(self.server.timeout_s),
            wait=wait_fixed(0.5),
            sleep=pause,
            retry_error_callback=lambda _: identity,
        )(self.identify)

    def assumptions(self, device: str) -> Iterator[Finding]:
        with closing(self.lines("echo $$; exec sleep 20", self.server.timeout_s)) as lines:
            pid = "".join(filter(str.isdecimal, next(lines, "")))
        wait = f"for _ in 1 2 3 4 5; do [ -e /proc/{pid}/cwd ] || exit; sleep 1; done; echo alive"
        held = "alive" not in self.run(wait, extra_s=5)
        detail = "So a pulled cable ends a lap." if held else "If a run is killed, start another."
        yield assumption(f"{device} hang-up", "adbd ends a command on a hang-up.", held, detail)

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
                await_input(connection.conn, left_s)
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


class _Interruptible:
    """Lets Ctrl-C into the push of a large file."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source

    def read(self, _size: int) -> bytes:
        pause()
        return self._source.read(64 * 1024)  # The most that a frame holds. adbutils asks for 4096.
