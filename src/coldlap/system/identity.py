"""A name for this process, by which another on the same machine can tell that it has died."""

import os
import socket
from functools import cache
from pathlib import Path

import psutil


@cache
def _machine() -> str:
    # Containers can share a host name and still number their processes apart.
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}+{namespace.stat().st_ino if namespace.exists() else 0}"


def this_process() -> str:
    return f"{os.getpid()}@{_machine()}"


def has_died(process: str | None) -> bool:
    """False where it cannot be known, as for a process on another machine."""
    pid, _, machine = (process or "").partition("@")
    if machine != _machine():
        return False
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
