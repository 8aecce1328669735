"""How a driver reaches its devices. adb and SSH each provide a `Transport` and a `Shell`."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from selectors import EVENT_READ, DefaultSelector
from socket import socket
from typing import IO, BinaryIO, NamedTuple

from coldlap.core.errors import DeviceError
from coldlap.core.finding import Finding
from coldlap.pools.shell.batch import scripts_for
from coldlap.pools.shell.readings import Identity
from coldlap.pools.shell.settings import AttachedPool
from coldlap.system.clock import pause

ABSENT = "it is not connected. Check its cable"
_SU_PROMPTS_S = 10

TimeLeft = Callable[[], float]
"""Tells how many more seconds a command may take to print its next bytes."""


class TransportError(DeviceError):
    """The way to every device is broken, such as the adb server. That is not a device's fault."""


class Listed(NamedTuple):
    address: str
    """Its name for adb or for SSH. One device can have several."""
    problem: str | None = None
    connection_id: str | None = None
    """While this stays the same, so does the device at that address."""


class Shell(ABC):
    """One device. Every call has a timeout, and fails only with `DeviceError`."""

    def __init__(self, pool: AttachedPool, address: str) -> None:
        self.address, self.timeout_s = address, pool.call_timeout_s
        self._scripts = scripts_for(pool.system)

    @abstractmethod
    def output(
        self, command: str, stdin: Iterable[bytes], left_s: TimeLeft
    ) -> Generator[bytes, None, None]:
        """Runs a command and yields its output, errors included. Closing this hangs up on it."""

    @abstractmethod
    def push(self, source: BinaryIO, path: str) -> None:
        """Copies a file into a folder that exists."""

    @abstractmethod
    def read_identity(self, text: str) -> Identity:
        """Reads what the script's `identity` printed."""

    def run(self, command: str, stdin: bytes = b"", extra_s: float = 0) -> str:
        """Returns a command's whole output. It runs even while this process is stopping."""
        deadline = time.monotonic() + self.timeout_s + extra_s
        chunks = self.output(command, [stdin], lambda: deadline - time.monotonic())
        return b"".join(chunks).decode(errors="replace")

    def lines(
        self, command: str, silence_s: float, stdin: Iterable[bytes] = ()
    ) -> Generator[str, None, None]:
        """Yields a long command's output as it comes. Closing this hangs up on the command."""
        heard_at, pending = time.monotonic(), b""

        def left_s() -> float:
            pause()
            return heard_at + silence_s - time.monotonic()

        with closing(self.output(command, stdin, left_s)) as chunks:
            for chunk in chunks:
                *whole, pending = (pending + chunk).split(b"\n")
                yield from (line.decode(errors="replace") for line in whole)
                heard_at = time.monotonic()

    def identify(self, *, try_root: bool = False) -> Identity:
        """Asks the device who it is, and changes nothing on it."""
        command = f"{self._scripts.identify}\nroot={int(try_root)}\nidentity '.*'"
        return self.read_identity(self.run(command, extra_s=_SU_PROMPTS_S * try_root))

    def look(self) -> str:
        """Returns what the device's sensors and clocks read, tagged `now`."""
        return self.run(self._scripts.look)

    def may_become_root(self, identity: Identity) -> bool:
        return bool(identity.root)

    def become_root(self) -> Identity:
        """Tries every way to root. Some would disturb a lap, so this needs a lease."""
        return self.identify(try_root=True)

    def assumptions(self, device: str) -> Iterator[Finding]:
        """Tries what coldlap takes for granted about this way of reaching a device."""
        return iter(())


class Transport(ABC):
    name = ""
    """What it takes from the environment, such as a server's address."""
    expected: tuple[str, ...] = ()
    """The devices that the pool names, which are reported when they are not listed."""
    none_listed: str
    """What to tell someone whose pool has no device."""

    @abstractmethod
    def listed(self) -> list[Listed]:
        """Lists the devices, or raises `TransportError`."""

    @abstractmethod
    def shell(self, address: str) -> Shell: ...

    @abstractmethod
    def private_words(self) -> list[str]:
        """Returns the names of machines and users that its messages can hold."""

    def problem_with(self, identity: Identity) -> str | None:
        """Says why this device does not suit the pool."""
        return None


def await_input(source: IO[bytes] | socket, left_s: TimeLeft) -> None:
    with DefaultSelector() as selector:
        selector.register(source, EVENT_READ)
        while (remaining_s := left_s()) > 0:
            if selector.select(min(remaining_s, 0.25)):
                return
    raise TimeoutError
