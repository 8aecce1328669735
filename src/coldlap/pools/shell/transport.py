"""How the driver reaches its devices. adb and SSH each provide these two classes."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from selectors import EVENT_READ, DefaultSelector
from socket import socket
from typing import IO, BinaryIO, NamedTuple

from coldlap.core.errors import DeviceError
from coldlap.core.finding import Finding
from coldlap.pools.shell.readings import Identity
from coldlap.system.clock import pause

ABSENT = "it is not connected. Check its cable"
SU_PROMPTS_S = 10


class TransportError(DeviceError):
    """The way to every device is broken, such as the adb server. That is no device's fault."""


class Listed(NamedTuple):
    address: str
    """Its name for adb or for SSH. One device can have several."""
    problem: str | None = None
    connection_id: str | None = None
    """While this stays the same, so does the device at that address."""


class Shell(ABC):
    """One device. Every call has a timeout, and fails only with `DeviceError`."""

    address: str

    @abstractmethod
    def run(self, command: str, stdin: bytes = b"", extra_s: float = 0) -> str:
        """A command's output, errors included. It runs even while the process is stopping."""

    @abstractmethod
    def lines(self, command: str, silence_s: float) -> Generator[str, None, None]:
        """A long command's output as it comes. Closing this hangs up on the command."""

    @abstractmethod
    def push(self, source: BinaryIO, path: str) -> None:
        """Into a folder that exists."""

    @abstractmethod
    def identify(self, *, try_root: bool = False) -> Identity:
        """Asks it, and changes nothing on it."""

    def may_become_root(self, identity: Identity) -> bool:
        return bool(identity.root)

    def become_root(self) -> Identity:
        """Tries even what would disturb a lap, so it is called only under a lease."""
        return self.identify(try_root=True)

    def assumptions(self, device: str) -> Iterator[Finding]:
        """Tries what coldlap takes for granted about this way of reaching a device."""
        return iter(())


class Transport(ABC):
    expected: tuple[str, ...] = ()
    """The devices that the pool names, which are reported when they are not listed."""
    none_listed: str
    """What to tell someone whose pool has no device."""
    about_programs: str
    """What to tell someone whose device is without a program that the lap script needs."""

    @abstractmethod
    def listed(self) -> list[Listed]:
        """Raises `TransportError` if that cannot be told."""

    @abstractmethod
    def shell(self, address: str) -> Shell: ...

    @abstractmethod
    def is_named(self, device: str, address: str) -> bool:
        """Whether the pool's file allows a device by these names."""

    def is_described(self, identity: Identity) -> bool:
        """Whether it is of the sort that the pool's file asks for."""
        return True

    def private_words(self) -> list[str]:
        """The names of machines and users that its messages can hold."""
        return []

    def problem_with(self, identity: Identity) -> str | None:
        """Why a device of the pool can run no lap."""
        missing = ", ".join(identity.missing)
        return f"it has no {missing}. {self.about_programs}" if missing else None


def lines_in(
    output: Callable[[Callable[[], float]], Generator[bytes, None, None]], silence_s: float
) -> Generator[str, None, None]:
    """`output` is given a function that tells how much longer it may wait for its next bytes."""
    heard_at, pending = time.monotonic(), b""

    def left_s() -> float:
        pause()
        return heard_at + silence_s - time.monotonic()

    with closing(output(left_s)) as chunks:
        for chunk in chunks:
            *whole, pending = (pending + chunk).split(b"\n")
            yield from (line.decode(errors="replace") for line in whole)
            heard_at = time.monotonic()


def await_input(source: IO[bytes] | socket, left_s: Callable[[], float]) -> None:
    with DefaultSelector() as selector:
        selector.register(source, EVENT_READ)
        while (remaining_s := left_s()) > 0:
            if selector.select(min(remaining_s, 0.25)):
                return
    raise TimeoutError
