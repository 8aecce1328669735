"""Reaches Android phones through an adb server, with adbutils."""

import os
import re
import socket
import struct
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

import adbutils
import tenacity

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.finding import Finding, assumption
from coldlap.core.pool import Architecture
from coldlap.core.words import span
from coldlap.pools.adb.settings import Settings
from coldlap.pools.shell.driver import AttachedDriver
from coldlap.pools.shell.readings import Identity, Tags, read_identity
from coldlap.pools.shell.transport import (
    ABSENT,
    Listed,
    Shell,
    TimeLeft,
    Transport,
    TransportError,
    await_input,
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
_ROW = re.compile(
    rf"(?P<address> *\S.*?)\s+(?P<state>device|{'|'.join(_ADVICE)})(?!\S)"
    r"(?:.*? transport_id:(?P<id>\d+))?.*"
)
_FAILURES = (adbutils.AdbError, OSError, EOFError, AssertionError, ValueError, struct.error)
"""All that is raised when a connection fails or is cut."""
# Frames of adb's shell protocol. adbutils can neither stream it nor send input.
_FRAME = struct.Struct("<BI")
_STDIN, _EXIT, _CLOSE_STDIN = 0, 3, 4
_INPUT_BYTES = 2048


class PoolDriver(AttachedDriver[Settings]):
    def new_transport(self) -> "Adb":
        return Adb(self.pool)

    def architecture(self) -> Architecture:
        try:
            return super().architecture()
        except DeviceError:
            return "aarch64"  # That of nearly every phone, so a job can wait for its first one.

    def checkup(self) -> Iterator[Finding]:
        try:
            self.transport.listed()
        except TransportError as error:
            yield Finding(subject="adb", status="problem", detail=str(error))
            return
        detail = f"A server answers at {self.transport.name}."
        yield Finding(subject="adb", status="ok", detail=detail)
        yield from super().checkup()


class Adb(Transport):
    def __init__(self, pool: Settings) -> None:
        host, port = _from_environment()
        host, port = pool.server.host or host, pool.server.port or port
        self._pool, self.server = pool, _Server(host, port, pool.call_timeout_s)
        self.name, self.expected = f"{host}:{port}", pool.select.serials or ()
        chosen = pool.select.model_dump(exclude_defaults=True)
        which = f"that matches {chosen}" if chosen else "at all"
        self.none_listed = f"adb lists no phone {which}. Plug one in and switch on USB debugging."

    def listed(self) -> list[Listed]:
        try:
            with self.server.make_connection() as connection:
                connection.send_command("host:devices-l")
                connection.check_okay()
                return read_listing(connection.read_string_block())
        except _FAILURES:
            raise TransportError(
                f"No adb server answers at {self.name}. "
                "Run `adb start-server` there, or name another under server in the pool's file."
            ) from None

    def shell(self, address: str) -> "Phone":
        return Phone(self._pool, address, self)

    def private_words(self) -> list[str]:
        return [self.server.host]


class Phone(Shell):
    def __init__(self, pool: Settings, address: str, adb: Adb) -> None:
        super().__init__(pool, address)
        self._adb, self._device = adb, adb.server.device(address)

    def output(
        self, command: str, stdin: Iterable[bytes], left_s: TimeLeft
    ) -> Generator[bytes, None, None]:
        given = b"".join(stdin)
        with self._calling(), self._device.open_transport() as connection:
            connection.send_command(f"shell,v2,raw:{command}")
            connection.check_okay()
            for start in range(0, len(given), _INPUT_BYTES):
                part = given[start : start + _INPUT_BYTES]
                connection.send(_FRAME.pack(_STDIN, len(part)) + part)
            connection.send(_FRAME.pack(_CLOSE_STDIN, 0))
            while True:
                await_input(connection.conn, left_s)
                kind, size = _FRAME.unpack(connection.read_exact(_FRAME.size))
                data = connection.read_exact(size)
                if kind == _EXIT:
                    return
                yield data

    def push(self, source: BinaryIO, path: str) -> None:
        with self._calling():
            self._device.sync.push(_Interruptible(source), path)

    def read_identity(self, text: str) -> Identity:
        identity = read_identity(Tags(text), self.address)
        if not identity.properties:
            raise DeviceError(f"The phone does not answer as Android does: {text.strip()[:200]!r}.")
        return identity

    def may_become_root(self, identity: Identity) -> bool:
        return bool(identity.root) or identity.properties.get("ro.debuggable") == "1"

    def become_root(self) -> Identity:
        if (identity := self.identify(try_root=True)).root:
            return identity
        with self._calling():
            if not str(self._device.root()).startswith("restarting"):
                return identity
        # `adb root` drops every connection to the phone, which then takes a moment to return.
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(DeviceError)
            | tenacity.retry_if_result(lambda found: not found.root),
            stop=tenacity.stop_after_delay(self.timeout_s),
            wait=tenacity.wait_fixed(0.5),
            sleep=pause,
            retry_error_callback=lambda _: identity,
        )(self.identify)

    def assumptions(self, device: str) -> Iterator[Finding]:
        with closing(self.lines("echo $$; exec sleep 20", self.timeout_s)) as lines:
            pid = "".join(filter(str.isdecimal, next(lines, "")))
        wait = f"for _ in 1 2 3 4 5; do [ -e /proc/{pid}/cwd ] || exit; sleep 1; done; echo alive"
        held = "alive" not in self.run(wait, extra_s=5)
        detail = (
            "A pulled cable therefore ends the lap."
            if held
            else "If a run is killed, start another."
        )
        yield assumption(f"{device} hang-up", "adbd ends a command on a hang-up.", held, detail)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except (TimeoutError, adbutils.AdbTimeout):
            waited = span(time.monotonic() - started)
            raise DeviceError(f"The phone gave no answer, after {waited}. Restart it.") from None
        except _FAILURES as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> DeviceError:
        problems = {each.address: each.problem for each in self._adb.listed()}
        if str(error) == "FAIL":  # adbutils drops the reason that adbd gives.
            return DeviceError("The phone refused a file, as it does when full. Free some space.")
        said = f" adb said: {error}." if isinstance(error, adbutils.AdbError) else ""
        unclear = f"its cable was pulled, or it or the adb server restarted.{said} Check the cable"
        why = problems.get(self.address, ABSENT) or unclear
        return DeviceError(f"The connection to the phone was lost: {why}.")


def read_listing(text: str) -> list[Listed]:
    """Reads `adb devices -l`. adbutils splits it on spaces, which a serial or a state can hold."""
    rows = filter(None, map(_ROW.fullmatch, text.splitlines()))
    return [Listed(row["address"], _ADVICE.get(row["state"]), row["id"]) for row in rows]


def _from_environment() -> tuple[str, int]:
    variable = os.environ.get
    host = variable("ANDROID_ADB_SERVER_ADDRESS") or variable("ANDROID_ADB_SERVER_HOST")
    port = variable("ANDROID_ADB_SERVER_PORT") or "5037"
    if given := variable("ADB_SERVER_SOCKET"):
        host, _, port = given.removeprefix("tcp:").rpartition(":")
    if not port.isdecimal() or not 0 < int(port) < 65536:
        raise InputError(
            f"{port!r} is not a port for the adb server. "
            "Correct ANDROID_ADB_SERVER_PORT, or write ADB_SERVER_SOCKET as tcp:HOST:PORT."
        )
    return host or "127.0.0.1", int(port)


class _Server(adbutils.AdbClient):  # type: ignore[misc]
    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        super().__init__(host, port)
        self.timeout_s = timeout_s

    def make_connection(self, timeout: float | None = None) -> Any:
        """Connects with our timeout. adbutils asks for ten minutes, and for a push for none."""
        connection = _Connection(self.host, self.port)
        connection.conn.settimeout(self.timeout_s)
        return connection


class _Connection(adbutils.AdbConnection):  # type: ignore[misc]
    def _safe_connect(self) -> socket.socket:
        """adbutils' own would start a server on the default port, whichever one was asked for."""
        return _WholeSocket(fileno=self._create_socket().detach())

    def close(self) -> None:
        """adbutils' own first sleeps, and leaves the socket open if it is interrupted then."""
        self.conn.close()


class _WholeSocket(socket.socket):
    def send(self, data: Any, flags: int = 0) -> int:
        """adbutils ignores a short write, which a socket with a timeout makes often."""
        self.sendall(data, flags)
        return len(data)


class _Interruptible:
    """Lets Ctrl-C into the push of a large file."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source

    def read(self, _size: int) -> bytes:
        pause()
        return self._source.read(64 * 1024)  # The most that a frame holds. adbutils asks for 4096.
