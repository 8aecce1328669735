"""Sees every file that a process opens, also from native code and its own child processes.

Linux can stop a process at chosen system calls and tell another about each (seccomp_unotify). That
other process runs this file. It cannot be a thread, since native code may hold Python's lock.
"""

import ctypes
import fcntl
import json
import os
import platform
import re
import select
import socket
import struct
import subprocess
import sys
from contextlib import suppress

_CALLS = {
    "x86_64": {"architecture": 0xC000003E, "seccomp": 317, "open": 2, "openat": 257},
    "aarch64": {"architecture": 0xC00000B7, "seccomp": 277, "open": 56, "openat": 56},
}
_LOAD, _JUMP_IF_EQUAL, _RETURN, _ALLOW, _NOTIFY = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
_SET_PTRACER, _NO_NEW_PRIVILEGES = 0x59616D61, 38
_SET_FILTER, _NEW_LISTENER, _ALLOW_SPECULATION = 1, 8, 4
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_AT_WORKING_FOLDER = -100

Open = tuple[str, int, str | None]
"""A path, the flags that it was opened with, and its `stamp_of` just before."""


def stamp_of(path: str) -> str | None:
    """Changes whenever the file does. None if there is no such file."""
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


class Watcher:
    """Watches this process until it ends. Where the system does not allow that, it sees nothing."""

    def __init__(self) -> None:
        self._connection: socket.socket | None = None
        kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
        if sys.platform != "linux" or kernel < (5, 5) or platform.machine() not in _CALLS:
            return
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__], stdin=theirs.fileno()
            )
        if (listener := _stop_at_each_open(process.pid)) >= 0:
            socket.send_fds(ours, [b"."], [listener])
            os.close(listener)
            self._connection = ours

    def opens(self) -> list[Open]:
        if not self._connection:
            return []
        self._connection.sendall(b".")
        found: list[Open] = json.loads(self._connection.makefile().readline())
        return found


def _stop_at_each_open(watcher: int) -> int:
    """Installs the filter. Returns the descriptor on which the stops are reported, or -1."""
    calls, libc = _CALLS[platform.machine()], ctypes.CDLL(None)
    steps = [
        (_LOAD, 0, 0, 4),
        (_JUMP_IF_EQUAL, 0, 3, calls["architecture"]),
        (_LOAD, 0, 0, 0),
        (_JUMP_IF_EQUAL, 2, 0, calls["open"]),
        (_JUMP_IF_EQUAL, 1, 0, calls["openat"]),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _NOTIFY),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc.prctl(*map(ctypes.c_ulong, (_SET_PTRACER, watcher, 0, 0, 0)))
    libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    numbers = (calls["seccomp"], _SET_FILTER, _NEW_LISTENER | _ALLOW_SPECULATION)
    return int(libc.syscall(*map(ctypes.c_long, numbers), program))


def _watch(connection: socket.socket) -> None:
    """Lets each open go on, and sends the list so far whenever it is asked."""
    listeners, seen = socket.recv_fds(connection, 1, 1)[1], dict[tuple[str, int], str | None]()
    while listeners:
        if connection.fileno() in select.select([connection.fileno(), *listeners], [], [])[0]:
            if not connection.recv(1):
                return
            opens = [(*key, stamp) for key, stamp in seen.items()]
            connection.sendall(json.dumps(opens).encode() + b"\n")
            continue
        with suppress(OSError):  # The caller was interrupted, and will call again.
            fcntl.ioctl(listeners[0], _RECEIVE, stop := bytearray(80))
            with suppress(OSError):
                path, flags = _arguments_in(stop)
                seen.setdefault((path, flags), stamp_of(path))
            fcntl.ioctl(listeners[0], _SEND, bytes(stop[:8]) + struct.pack("qiI", 0, 0, _CONTINUE))


def _arguments_in(stop: bytearray) -> tuple[str, int]:
    _, process, _, call, _, _, *arguments = struct.unpack("QIIiIQ6Q", stop)
    if call != _CALLS[platform.machine()]["openat"]:
        arguments.insert(0, _AT_WORKING_FOLDER)
    folder, address, flags = ctypes.c_int(arguments[0]).value, arguments[1], arguments[2]
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        name = os.fsdecode(os.pread(memory.fileno(), 4096, address).partition(b"\0")[0])
    start = "cwd" if folder == _AT_WORKING_FOLDER else f"fd/{folder}"
    return os.path.join(os.readlink(f"/proc/{process}/{start}"), name), flags  # noqa: PTH115, PTH118


if __name__ == "__main__":
    _watch(socket.socket(fileno=0))
