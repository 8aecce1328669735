"""Records what an export reads, as a compiler writes a dependency file. See `export/key.py`.

This file also runs as a script, so it imports only the standard library.
"""

import ctypes
import fcntl
import importlib.util
import json
import os
import platform
import re
import select
import site
import socket
import struct
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

Open = tuple[str, int, str | None]
"""A path, the flags that it was opened with, and its `_stamp_of` just before."""

_CALLS = {
    "x86_64": {"architecture": 0xC000003E, "seccomp": 317, "open": 2, "openat": 257},
    "aarch64": {"architecture": 0xC00000B7, "seccomp": 277, "open": 56, "openat": 56},
}
_LOAD, _JUMP_IF_EQUAL, _RETURN, _ALLOW, _NOTIFY = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
_SET_PTRACER, _NO_NEW_PRIVILEGES = 0x59616D61, 38
_SET_FILTER, _NEW_LISTENER, _ALLOW_SPECULATION = 1, 8, 4
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_AT_WORKING_FOLDER = -100
_PACKAGES = tuple(f"{each}/" for each in (*site.getsitepackages(), site.getusersitepackages()))
_PYTHON = (f"{sysconfig.get_path('stdlib')}/", "<")
_OURS = f"{Path(__file__).parents[2]}/"
_SYSTEM = re.compile(
    r"/(proc|sys|dev(?!/shm)|etc|lib(64)?|usr/(lib(64)?|share/(locale|zoneinfo)))/"
)
_HUB_PLACES = ("HF_HUB_CACHE", "HF_XET_CACHE", "HF_TOKEN_PATH")
_KNOWN_BY_VERSION = {"torch", "torchao", "executorch"}
_IN_A_HUB = re.compile(
    r".*/(?P<kind>model|dataset)s--(?P<name>[^/]+)(?=/|$)"
    r"(/refs/(?P<revision>.+)|/snapshots/(?P<commit>\w{40})/(?P<file>.+))?"
)


class Recording:
    """Records from when it is made. It changes its process for good, so serves one export."""

    def __init__(self) -> None:
        self._scratch, self._watcher, self._is_on = f"{Path.cwd()}/", _Watcher(), True
        self._opens: list[Open] = []
        self._listed: set[str] = set()
        self._looked_at: set[str] = set()
        self._variables: set[str] = set()
        self._users_packages: set[str | None] = set()
        sys.addaudithook(self._audit)
        # Python audits neither `Path.exists` nor `os.getenv`.
        real_stat, real_get = os.stat, type(os.environ).__getitem__

        def stat(path: Any, **options: Any) -> os.stat_result:
            self._looked_at.update(_absolute(path) if self._is_on else ())
            return real_stat(path, **options)

        def get(environment: Any, name: str) -> Any:
            if _is_users(next((f for f in _callers() if not f.startswith("<")), "<")):
                self._variables.add(os.fsdecode(name))
            return real_get(environment, name)

        for takers in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            takers.add(stat)
        os.stat, type(os.environ).__getitem__ = stat, get  # type: ignore[method-assign]

    def finish(self) -> dict[str, Any]:
        """The names under each kind of read, and the files that someone else changed meanwhile."""
        self._is_on = False
        opens = [*self._opens, *self._watcher.opens()]
        written = {path for path, flags, _ in opens if flags & os.O_ACCMODE != os.O_RDONLY}
        read = [(p, stamp) for p, flags, stamp in opens if flags & os.O_ACCMODE != os.O_WRONLY]
        files = [(p, stamp) for p, stamp in read if self._counts(p) and not Path(p).is_dir()]
        content = {_source_of(path) for path, _ in files} - {*sys.path}
        looked_at = set(map(_source_of, self._looked_at)) - content - written - {*sys.path}
        return {
            "content": sorted(content),
            "listing": sorted(p for p in self._listed if self._counts(p) and not _package_of(p)),
            "status": sorted(p for p in looked_at if self._counts(p) and not _package_of(p)),
            "variable": sorted(self._variables - {"HOME"}),
            "hubs": _hubs_in({*self._looked_at, *(path for path, _ in read)}),
            "changed": sorted(
                path
                for path, stamp in files
                if stamp and path not in written and _stamp_of(path) not in (stamp, None)
            ),
        }

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_on or event not in ("open", "os.listdir", "os.scandir"):
            return
        for path in _absolute(arguments[0] or "."):
            if event == "open":
                self._opens.append((path, arguments[2], _stamp_of(path)))
                if (package := _package_of(path)) and any(map(_is_users, _callers())):
                    self._users_packages.add(package)
            # Python lists each folder that it imports from, and a new file there changes nothing.
            elif "importlib" not in next(_callers(), ""):
                self._listed.add(path)

    def _counts(self, path: str) -> bool:
        """Whether a read belongs in the record. Only packages that the user's code imports do."""
        if package := _package_of(path):
            return package in self._users_packages - _KNOWN_BY_VERSION
        hub = vars(sys.modules.get("huggingface_hub.constants", sys))
        caches = [hub[name] for name in _HUB_PLACES if name in hub]
        others = (*_PYTHON, *_PACKAGES, _OURS, self._scratch, *caches)
        is_other = f"{path}/".startswith(others)
        return not (is_other or _SYSTEM.match(f"{path}/") or _IN_A_HUB.match(path))


def _absolute(path: Any) -> list[str]:
    """The path in full, or none for a descriptor. Links stay, since where they lead may change."""
    return [] if isinstance(path, int) else [str(Path(os.fsdecode(path)).absolute())]


def _callers() -> Iterator[str]:
    """The file of each calling function outside this module, the nearest first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame.f_code.co_filename
        frame = frame.f_back


def _is_users(file: str) -> bool:
    return not file.startswith((*_PYTHON, *_PACKAGES, _OURS))


def _package_of(path: str) -> str | None:
    names = (_source_of(path).removeprefix(each) for each in _PACKAGES if path.startswith(each))
    return next((name.partition("/")[0] for name in names), None)


def _source_of(path: str) -> str:
    """The source of a compiled module, which Python reads in its place, or else the path."""
    is_compiled = re.search(r"/__pycache__/[^/.]+\.[^/.]+\.pyc$", path)
    return importlib.util.source_from_cache(path) if is_compiled else path


def _hubs_in(paths: set[str]) -> list[dict[str, str]]:
    """Each branch or tag that was followed on Hugging Face, and each commit that was read."""
    found = [m for m in map(_IN_A_HUB.fullmatch, sorted(paths)) if m and Path(m[0]).is_file()]
    revisions = {(m["name"], Path(m[0]).read_text()): m["revision"] for m in found if m["revision"]}
    read = {(m["name"], m["commit"]): m for m in found if m["commit"]}
    return [
        {
            "kind": match["kind"],
            "repository": name.replace("--", "/"),
            "revision": revisions.get((name, commit), commit),
            "commit": commit,
            "file": match["file"],
        }
        for (name, commit), match in read.items()
    ]


def _stamp_of(path: str) -> str | None:
    """Changes whenever the file does. None if there is no such file."""
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


class _Watcher:
    """Sees every file that this process opens, also from native code and its child processes.

    Linux can stop a process at chosen system calls and tell another about each (seccomp_unotify).
    That other process runs this file. It cannot be a thread, since native code may hold Python's
    lock. Where the system does not allow this, the watcher sees nothing.
    """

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
                seen.setdefault((path, flags), _stamp_of(path))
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
