"""This machine as a device: its fingerprint, its conditions and its cores."""

import os
import platform
import re
import socket
from collections.abc import Sequence
from pathlib import Path

import psutil

from coldlap.core.errors import DeviceError
from coldlap.core.lap import Conditions
from coldlap.core.pool import Device
from coldlap.system.machine import total_gb

_CPU_SENSORS = ("coretemp", "k10temp", "cpu_thermal")


def host_id() -> str:
    return socket.gethostname()


def this_machine() -> Device:
    cpu = re.search(r"^model name\s*: (.+)", _read("/proc/cpuinfo"), re.MULTILINE)
    product = cpu[1] if cpu else platform.machine()
    fingerprint = {
        "cpu": product,
        "cores": str(os.cpu_count()),
        "memory_gb": f"{total_gb():.0f}",
        "os": platform.platform(),
        "governor": _read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") or "unknown",
    }
    os_name = f"{platform.system()} {platform.release()}"
    return Device(id=host_id(), product=product, os=os_name, fingerprint=fingerprint)


def conditions() -> Conditions:
    sensors = psutil.sensors_temperatures() if hasattr(psutil, "sensors_temperatures") else {}
    readings = [each.current for name in _CPU_SENSORS for each in sensors.get(name, ())]
    return Conditions(load_average=round(os.getloadavg()[0], 2), cpu_c=max(readings, default=None))


def busy_s() -> float:
    """CPU time that the whole machine has spent on work."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + getattr(times, "steal", 0))


def cores_for(threads: int, chosen: Sequence[int] | None) -> list[int]:
    """The last cores, since the system favours the first. Empty where none can be pinned."""
    if not hasattr(os, "sched_getaffinity"):
        return []
    allowed = sorted(os.sched_getaffinity(0))
    if chosen and not set(chosen) <= set(allowed):
        raise DeviceError(f"The pool names cores {list(chosen)}, and only {allowed} can be used.")
    return list(chosen or allowed)[-threads:]


def _read(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""
