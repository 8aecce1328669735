"""How much memory this process could have, inside a container too."""

from pathlib import Path

import psutil

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_gb() -> float:
    texts = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    limits = [int(text) for text in texts if text.isdecimal()]
    return min([psutil.virtual_memory().total, *limits]) / 2**30


def available_gb() -> float:
    return min(psutil.virtual_memory().available / 2**30, total_gb())
