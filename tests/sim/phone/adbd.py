"""The phone's end of adb's wire protocol: one connection from the server, and its streams."""

import itertools
import os
import queue
import struct
import threading
from contextlib import suppress

from tests.sim.phone.services import serve

_HEADER = struct.Struct("<4sIIIII")
_VERSION, _MAX_PAYLOAD = 0x01000001, 256 * 1024
_BANNER = (
    b"device::ro.product.name=blueline;ro.product.model=Pixel 3;"
    b"ro.product.device=blueline;features=shell_v2"
)


class Link:
    def __init__(self, phone, connection):
        self.phone, self.connection = phone, connection
        self.streams = {}
        self._sending = threading.Lock()
        self._ids = itertools.count(1)

    def send(self, command, first, second, payload=b""):
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        checksum = sum(payload) if command in (b"CNXN", b"AUTH") else 0
        header = _HEADER.pack(command, first, second, len(payload), checksum, magic)
        with self._sending:
            self.connection.sendall(header + payload)

    def run(self):
        wire = self.connection.makefile("rb")
        try:
            while len(header := wire.read(_HEADER.size)) == _HEADER.size:
                command, first, second, length, _, _ = _HEADER.unpack(header)
                self._receive(command, first, second, wire.read(length))
        finally:
            wire.close()
            for stream in list(self.streams.values()):
                stream.hang_up()

    def greet(self):
        self.send(b"CNXN", _VERSION, _MAX_PAYLOAD, _BANNER)

    def _receive(self, command, theirs, mine, payload):
        if command in (b"CNXN", b"AUTH"):
            if self.phone.authorised:
                self.greet()
            elif command == b"CNXN" or theirs == 2:  # After its public key, the server waits.
                self.send(b"AUTH", 1, 0, os.urandom(20))
        elif command == b"OPEN":
            stream = Stream(self, next(self._ids), theirs)
            self.streams[stream.mine] = stream
            service = payload.rstrip(b"\0").decode()
            threading.Thread(target=stream.run, args=(service,), daemon=True).start()
        elif stream := self.streams.get(mine):
            if command == b"WRTE":
                stream.incoming.put(payload)
            elif command == b"OKAY":
                stream.may_write.release()
            else:
                stream.hang_up()


class Stream:
    def __init__(self, link, mine, theirs):
        self.link, self.mine, self.theirs = link, mine, theirs
        self.incoming = queue.SimpleQueue()
        self.may_write = threading.Semaphore()
        self.closed = False
        self._buffer = b""

    def run(self, service):
        self.link.phone.awake.wait()
        with suppress(OSError, EOFError):
            self.link.send(b"OKAY", self.mine, self.theirs)
            serve(self.link.phone, self, service)
            self.may_write.acquire()
            self.link.send(b"CLSE", self.mine, self.theirs)
        self.hang_up()

    def hang_up(self):
        self.closed = True
        self.link.streams.pop(self.mine, None)
        self.incoming.put(None)
        self.may_write.release(4)

    def read(self, size):
        while len(self._buffer) < size:
            if (payload := self.incoming.get()) is None:
                raise EOFError
            self._buffer += payload
            self.link.send(b"OKAY", self.mine, self.theirs)
        data, self._buffer = self._buffer[:size], self._buffer[size:]
        return data

    def write(self, data):
        self.link.phone.awake.wait()
        if not self.closed:
            self.may_write.acquire()
        if self.closed:
            raise EOFError
        self.link.send(b"WRTE", self.mine, self.theirs, data)
