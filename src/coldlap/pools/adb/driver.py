"""Reads `adb devices -l`. adbutils splits it on spaces, which a serial or a state can hold.

The adb server, through adbutils.

One phone on an adb server.

Reserves the Android phones on an adb server.
"""

import os
import re
import socket
import struct
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

import adbutils
from tenacity import (
    Retrying,
    retry_if_exception_type,
    retry_if_result,
    stop_after_delay,
    wait_fixed,
)

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.finding import Finding, assumption
from coldlap.core.words import span
from coldlap.pools.adb.settings import Address, Settings
from coldlap.pools.shell.driver import AttachedDriver
from coldlap.pools.shell.readings import Identity, Tags, read_identity
from coldlap.pools.shell.script import scripts_for
from coldlap.pools.shell.transport import (
    ABSENT,
    SU_PROMPTS_S,
    Listed,
    Shell,
    Transport,
    TransportError,
    await_input,
    lines_in,
)
from coldlap.system.clock import pause

_ADVICE = {
    "unauthorized": "it is unauthorised. Unlock it and allow USB debugging for this computer",
    "authorizing": "it is still being authorised",
    "connecting": "it is still connecting",
    "offline": "it is offline. Check its cable, or run `adb reconnect`",
    "no permissions": "this user may not open its USB port. Add a udev rule, or join plugdev",
    "bootloader": "it is in its bootloader. Start Android",
    "recovery": "it is in recovery. Start Android",
    "rescue": "it is in rescue mode. Start Android",
    "sideload": "it is waiting for a sideload. Start Android",
    "detached": "it is detached. Run `adb attach`",
}
# A serial can begin with a space, and a row is padded with more.
_ROW = re.compile(rf"(?P<address> *\S.*?)\s+(?P<state>device|{'|'.join(_ADVICE)})(?P<rest>\s.*|)")


def read_listing(text: str) -> list[Listed]:
    return [
        Listed(row["address"], _ADVICE.get(row["state"]), _transport_id(row["rest"]))
        for row in filter(None, map(_ROW.fullmatch, text.splitlines()))
    ]


def _transport_id(details: str) -> str | None:
    found = re.search(r" transport_id:(\d+)", details)
    return found[1] if found else None


FAILURES = (adbutils.AdbError, OSError, EOFError, AssertionError, ValueError)
"""All that adbutils raises when a connection fails or is cut."""


class _WholeSocket(socket.socket):
    def send(self, data: Any, flags: int = 0) -> int:
        """adbutils ignores a short write, which a socket with a timeout makes often."""
        self.sendall(data, flags)
        return len(data)


class _Connection(adbutils.AdbConnection):  # type: ignore[misc]
    def _safe_connect(self) -> socket.socket:
        """adbutils' own would start a server on the default port, whichever one was asked for."""
        return _WholeSocket(fileno=self._create_socket().detach())

    def close(self) -> None:
        """adbutils' own first sleeps, and leaves the socket open if it is interrupted then."""
        self.conn.close()


class Server(adbutils.AdbClient):  # type: ignore[misc]
    def __init__(self, address: Address, timeout_s: float) -> None:
        host, port = _from_environment()
        super().__init__(address.host or host, address.port or port)
        self.name = f"{self.host}:{self.port}"
        self.timeout_s = timeout_s

    def make_connection(self, timeout: float | None = None) -> Any:
        """Always with our timeout. adbutils asks for ten minutes, and for a push for none."""
        connection = _Connection(self.host, self.port)
        connection.conn.settimeout(self.timeout_s)
        return connection

    def phones(self) -> list[Listed]:
        try:
            with self.make_connection() as connection:
                connection.send_command("host:devices-l")
                connection.check_okay()
                return read_listing(connection.read_string_block())
        except FAILURES:
            raise TransportError(
                f"No adb server answers at {self.name}. "
                "Run `adb start-server` there, or name another under server in the pool's file."
            ) from None


def _from_environment() -> tuple[str, int]:
    variable = os.environ.get
    host = variable("ANDROID_ADB_SERVER_ADDRESS") or variable("ANDROID_ADB_SERVER_HOST")
    port = variable("ANDROID_ADB_SERVER_PORT") or "5037"
    if given := variable("ADB_SERVER_SOCKET"):
        host, _, port = given.removeprefix("tcp:").rpartition(":")
    if not port.isdecimal() or not 0 < int(port) < 65536:
        raise InputError(
            f"{port!r} is no port for the adb server. "
            "Correct ANDROID_ADB_SERVER_PORT, or write ADB_SERVER_SOCKET as tcp:HOST:PORT."
        )
    return host or "127.0.0.1", int(port)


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


class Adb(Transport):
    about_programs = "Use a phone with Android 8 or later"

    def __init__(self, pool: Settings) -> None:
        self.server, self._select = Server(pool.server, pool.call_timeout_s), pool.select
        self.expected = pool.select.serials or ()
        chosen = pool.select.model_dump(exclude_defaults=True)
        which = f"that matches {chosen}" if chosen else "at all"
        self.none_listed = f"adb lists no phone {which}. Plug one in and switch on USB debugging."

    def listed(self) -> list[Listed]:
        return self.server.phones()

    def shell(self, address: str) -> Phone:
        return Phone(self.server, address)

    def is_named(self, device: str, address: str) -> bool:
        return self._select.names(device, address)

    def private_words(self) -> list[str]:
        return [self.server.host]

    def is_described(self, identity: Identity) -> bool:
        return self._select.describes(identity.properties)


class PoolDriver(AttachedDriver[Settings]):
    def new_transport(self) -> tuple[Adb, str]:
        adb = Adb(self.pool)
        return adb, adb.server.name

    def checkup(self) -> Iterator[Finding]:
        adb, name = self.new_transport()
        try:
            adb.listed()
        except TransportError as error:
            yield Finding(subject="adb", status="problem", detail=str(error))
            return
        yield Finding(subject="adb", status="ok", detail=f"A server answers at {name}.")
        yield from super().checkup()
