"""The child processes that export, and whose fault it is when one fails."""

import atexit
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coldlap.core.errors import CannotExportError, DeviceError, ProgramError
from coldlap.core.job import Export
from coldlap.export.key import is_self_contained
from coldlap.plugins import RECIPES
from coldlap.runtimes.python import interpreter_at
from coldlap.store.home import Home
from coldlap.system.child import Remote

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


def call_exporter(home: Home, export: Export, folder: Path, step: str) -> dict[str, Any]:
    """What the `module:function` in `step` found, with the child's peak memory and its reads."""
    config = export.lowering
    what = f"The {'export' if config else 'check'} of {export.title}"
    python = interpreter_at(export.python) if export.python and config else None
    recipe = config and config.recipe and RECIPES.reference(config.recipe)
    with exporter(python, reusable=bool(config and not config.is_language)) as remote:
        remote.child.trim_output(0)  # What a reused process printed is another export's.
        try:
            reply = remote.call(
                what,
                export.model.export_timeout_s,
                "run",
                step=step,
                folder=str(folder),
                environment=environment_for(folder),
                record=not is_self_contained(export),
                order=export.model_dump(mode="json") | {"recipe": recipe},
            )
        except (ProgramError, DeviceError) as error:
            kind = ProgramError if isinstance(error, ProgramError) else CannotExportError
            raise kind(f"{error}{_logged(home, export, remote.child.output())}") from None
        output = remote.child.output()
    if "found" in reply:
        return dict(reply["found"])
    where = _logged(home, export, output + reply["traceback"])
    if cause := reply["machine_fault"]:
        raise CannotExportError(f"{what} could not be done here. {cause}{where}")
    raise ProgramError((reply["refusal"] or f"{what} failed: {reply['error']}") + where)


def _logged(home: Home, export: Export, text: str) -> str:
    """Saves the log, and gives the sentence that names it."""
    try:
        log = home.log(re.sub(r"[^\w=-]+", "-", f"export {export.title}", flags=re.ASCII)[:150])
        log.write_text(text, errors="replace")
    except OSError:
        return ""  # The disk may be why the export failed, and that is the better news.
    return f" The whole log is in {log}"
