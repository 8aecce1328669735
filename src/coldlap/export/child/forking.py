"""An exporter that imports torch and ExecuTorch once, and does each export in a fork of itself.

A model's code can change anything in its process, so none of it ever runs in this one.
"""

import gc
import importlib
import os
import signal
from contextlib import suppress

from coldlap.export.child.main import Exporter

_PRELOADED = (
    "coldlap.export.child.recipes.xnnpack",
    "coldlap.export.child.ordinary",
    "executorch.devtools.backend_debug",
    "torchao.quantization.pt2e.quantize_pt2e",
)


class ForkingExporter(Exporter):
    def serve(self) -> None:
        gc.set_threshold(100_000)
        for name in _PRELOADED:
            with suppress(Exception):  # The export that needs it will meet the error again.
                importlib.import_module(name)
        with suppress(Exception):
            _trace_patterns()
        gc.freeze()
        while self.connection.poll(None):
            if not (pid := os.fork()):
                os._exit(0 if self.serve_one() else 1)
            if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
                # Ending as the fork did tells the caller how the export ended.
                if status < 0:
                    with suppress(OSError):
                        signal.signal(-status, signal.SIG_DFL)
                    os.kill(os.getpid(), -status)
                os._exit(status)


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
