"""Exports and checks one program. This package runs in a child process, on plain JSON values."""

import errno
import gc
import importlib
import os
import tempfile
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any

from coldlap.export.child.recording import Recording
from coldlap.system.forks import ForkServer
from coldlap.system.serving import RefusalError, Served, in_brief, peak_mb

# By name, since the libraries that define them need not be installed.
_NETWORK = {
    "ConnectionError",
    "gaierror",
    "HfHubHTTPError",
    "LocalEntryNotFoundError",
    "TimeoutError",
    "TransportError",
    "URLError",
}
_PRELOADED = (
    "coldlap.export.child.recipes.xnnpack",
    "coldlap.export.child.ordinary",
    "executorch.devtools.backend_debug",
    "torchao.quantization.pt2e.quantize_pt2e",
)


class Exporter(Served):
    def run(
        self,
        step: str,
        folder: str,
        environment: dict[str, str],
        order: dict[str, Any],
        record: bool,
    ) -> dict[str, Any]:
        """Calls the `module:function` in `step`. A failure is an answer, with its traceback.

        `order` is an `Export`, with `recipe` and `ways_to_weights` added.
        """
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir = None
        try:
            self._recording = Recording() if record else None
            found = resolve_name(step)(order, self.progress)
            reads = self._recording and self._recording.finish()
            return {"found": found | {"peak_mb": round(peak_mb()), "reads": reads}}
        except (Exception, SystemExit) as error:
            return {
                "traceback": traceback.format_exc(),
                "machine_fault": _machine_fault(error),
                "refusal": str(error) if isinstance(error, RefusalError) else None,
                "error": in_brief(error),  # type: ignore[arg-type]
            }


class ForkingExporter(ForkServer):
    """Imports torch and ExecuTorch once, and does each export in a fork of itself.

    A model's code can change anything in its process, so none of it ever runs in this one.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        gc.set_threshold(100_000)
        for name in _PRELOADED:
            with suppress(Exception):  # The export that needs it will meet the error again.
                importlib.import_module(name)
        with suppress(Exception):
            _trace_patterns()
        gc.freeze()

    def work(self, handed: int) -> int:
        Exporter(Connection(handed)).serve()
        return 0


class MachineError(Exception):
    """The export may well work later, or on another machine. The message names the next step."""


def _machine_fault(error: BaseException | None) -> str | None:
    """The cause and the next step, if the machine caused this error or one that led to it."""
    while isinstance(error, Exception):
        said = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".rstrip(":. ")
        if isinstance(error, MachineError):
            return str(error)
        if isinstance(error, ModuleNotFoundError):
            return (
                f"It needs the Python module {error.name!r}. "
                "Install it with pip in the environment that exports."
            )
        if _NETWORK & {kind.__name__ for kind in type(error).__mro__}:
            return f"A download failed ({said}). Check the network, and run again."
        # torch's allocator raises a plain RuntimeError, so only its text tells.
        if isinstance(error, MemoryError) or "DefaultCPUAllocator: " in str(error):
            return f"Memory ran out ({said}). Free some, or use a larger machine."
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM):
            return f"{error.strerror}. Free some, as with `coldlap cache prune`, and run again."
        error = error.__cause__
    return None


def _trace_patterns() -> None:
    """XNNPACK's passes trace these once in a process, which takes seconds."""
    import torch
    from executorch.backends.xnnpack.partition.graphs import bilinear_2d, sdpa

    # A fork inherits no threads, so none may be started here.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        bilinear_2d.get_graphs()
        sdpa.get_graphs()
    finally:
        torch.set_num_threads(threads)
