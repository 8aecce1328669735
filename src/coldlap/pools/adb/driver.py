"""Reserves the Android phones on an adb server."""

from collections.abc import Iterator

from coldlap.core.finding import Finding
from coldlap.pools.adb.phone import Phone
from coldlap.pools.adb.server import Server
from coldlap.pools.adb.settings import Settings
from coldlap.pools.shell.attached.driver import AttachedDriver
from coldlap.pools.shell.attached.transport import Listed, Transport, TransportError
from coldlap.pools.shell.identity import Identity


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
