"""This machine: the memory that it has, and which of its processes are still alive."""

import os
import socket
import sys
from functools import cache
from pathlib import Path

import psutil

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_gb() -> float:
    texts = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    limits = [int(text) for text in texts if text.isdecimal()]
    return min([psutil.virtual_memory().total, *limits]) / 2**30


def available_gb() -> float:
    return min(psutil.virtual_memory().available / 2**30, total_gb())


def this_process() -> str:
    """A name that no other process has, on any machine or after a reboot."""
    return _name_of(os.getpid())


def has_died(process: str | None) -> bool:
    """Whether this process has ended. False if unknown, as for a process on another machine."""
    pid, _, rest = (process or "").partition("@")
    machine, _, birth = rest.partition("~")
    if machine != _machine():
        return False
    living = _birth(int(pid))
    # Format 0005 stored names without a birth.
    return living is None or birth not in ("", living)


@cache
def _name_of(pid: int) -> str:
    return f"{pid}@{_machine()}~{_birth(pid)}"


@cache
def _machine() -> str:
    # Containers can share a host name and still number their processes apart.
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}+{namespace.stat().st_ino if namespace.exists() else 0}"


def _birth(pid: int) -> str | None:
    """Tells a process from a later one with its id, as after a reboot. None if it is dead."""
    try:
        if sys.platform == "linux":
            # In ticks since boot. psutil's date of birth moves when the clock is set.
            state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return None if state == b"Z" else fields[18].decode()
        found = psutil.Process(pid)
        return None if found.status() == psutil.STATUS_ZOMBIE else f"{found.create_time():.0f}"
    except (FileNotFoundError, ProcessLookupError, psutil.NoSuchProcess):
        return None
