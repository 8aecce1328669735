"""The child processes that export. One that has imported torch is kept, and forks for each."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coldlap.system.remote import Remote

_ENVIRONMENT = {
    "PYTHONWARNINGS": "ignore",
    "PYTHONDONTWRITEBYTECODE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    # On a busy machine, threads that spin while they wait make an export many times slower.
    "OMP_WAIT_POLICY": "PASSIVE",
    # tiktoken would cache a tokenizer by its path, and every export uses the same one.
    "TIKTOKEN_CACHE_DIR": "",
}
_READ_AT_IMPORT = ("PYTHON", "HF_", "TORCH", "OMP_", "LD_")

_idle: dict[object, Remote] = {}
_lock = threading.Lock()


def environment_for(folder: Path) -> dict[str, str]:
    return {**os.environ, **_ENVIRONMENT, "TMPDIR": str(folder)}


@contextmanager
def exporter(python: Path | None, *, reusable: bool) -> Iterator[Remote]:
    """The imports take longer than a small model's export, so a `reusable` process is kept."""
    # Forking is not safe on macOS once its system libraries are loaded.
    if not reusable or sys.platform != "linux":
        with Remote("coldlap.export.child.main:Exporter", python, _ENVIRONMENT) as remote:
            yield remote
        return
    key = (python, frozenset(i for i in os.environ.items() if i[0].startswith(_READ_AT_IMPORT)))
    with _lock:
        kept = _idle.pop(key, None)
    if kept and kept.child.process.poll() is not None:
        kept.close()
        kept = None
    remote = kept or Remote("coldlap.export.child.forking:ForkingExporter", python, _ENVIRONMENT)
    try:
        yield remote
    except BaseException:
        remote.close()
        raise
    with _lock:
        close_idle()
        _idle[key] = remote


@atexit.register
def close_idle() -> None:
    while _idle:
        _idle.popitem()[1].close()
