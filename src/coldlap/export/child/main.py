"""Exports and checks one program. This package runs in a child process, on plain JSON values."""

import gc
import importlib
import os
from typing import Any

from coldlap.system.serving import RefusalError, Served, peak_mb


class Exporter(Served):
    def export(self, folder: str, order: dict[str, Any]) -> dict[str, Any]:
        """`order` is an `Export`, with the config's settings in place of its name."""
        os.chdir(folder)
        # Tracing makes millions of small objects, which the collector would scan over and over.
        gc.set_threshold(100_000)
        recipe = order["config"]["recipe"] if order["config"] else "given"
        try:
            module = importlib.import_module(f"coldlap.export.child.{recipe}")
            check = module.export(order, self.progress)
        except ModuleNotFoundError as error:
            raise RefusalError(
                f"{order['model']['name']} needs the Python module {error.name!r}. "
                "Install it with pip in the environment that exports."
            ) from None
        return {"check": check, "peak_mb": round(peak_mb())}
