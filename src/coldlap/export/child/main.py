"""Exports and checks one program. This package runs in a child process, on plain JSON values."""

import gc
import os
import traceback
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from coldlap.export.child.faults import machine_fault
from coldlap.system.serving import Served, peak_mb

Order = dict[str, Any]
"""An `Export`, with the `module:function` of its config's recipe under `recipe`."""


class Exporter(Served):
    def export(self, folder: str, order: Order) -> dict[str, Any]:
        if not order["lowering"]:
            found = self._run("coldlap.export.child.given:export", folder, order)
            return found | {"check": found}
        # ExecuTorch's LLM export builds the model too, so that recipe does the whole export.
        if order["model"]["source"]["language"]:
            return self._run(order["recipe"], folder, order)
        return self._run("coldlap.export.child.ordinary:export", folder, order)

    def sample_inputs(self, folder: str, order: Order) -> dict[str, Any]:
        return self._run("coldlap.export.child.sample:save_alone", folder, order)

    def _run(self, step: str, folder: str, order: Order) -> dict[str, Any]:
        os.chdir(folder)
        # Tracing makes millions of small objects, which the collector would scan over and over.
        gc.set_threshold(100_000)
        try:
            found: dict[str, Any] = resolve_name(step)(order, self.progress)
            return found | {"peak_mb": round(peak_mb())}
        except Exception as error:
            with suppress(OSError):  # The disk may be full.
                Path(folder, "traceback.txt").write_text(traceback.format_exc())
            if cause := machine_fault(error):
                return {"cannot_export": cause}
            raise
