"""The adb server, through adbutils."""

import os
import socket
from typing import Any

import adbutils

from coldlap.core.errors import InputError
from coldlap.pools.adb.listing import read_listing
from coldlap.pools.adb.settings import Address
from coldlap.pools.shell.attached.transport import Listed, TransportError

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
