"""Exports and checks one program. This package runs in a child process, on plain JSON values."""

import json
import os
import tempfile
import traceback
from pkgutil import resolve_name
from typing import Any

from coldlap.export.child.faults import machine_fault
from coldlap.export.child.recording import Recording
from coldlap.system.serving import RefusalError, Served, in_brief, peak_mb

Order = dict[str, Any]
"""An `Export`, with the `module:function` of its config's recipe under `recipe`."""


class Exporter(Served):
    def run(
        self, step: str, folder: str, environment: dict[str, str], order: Order, record: bool
    ) -> dict[str, Any]:
        """Calls the `module:function` in `step`. A failure is an answer, with its traceback."""
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir = None
        try:
            self._recording = Recording() if record else None
            found = resolve_name(step)(order, self.progress)
            reads = self._recording and self._recording.finish()
            return {"found": found | {"peak_mb": round(peak_mb()), "reads": reads}}
        except Exception as error:
            return {
                "traceback": traceback.format_exc(),
                "machine_fault": machine_fault(error),
                "refusal": str(error) if isinstance(error, RefusalError) else None,
                "error": in_brief(error),
            }

    def serve_one(self) -> bool:
        """Whether there was a call to answer."""
        try:
            _, arguments = json.loads(self.connection.recv_bytes())
        except (EOFError, ConnectionError):
            return False
        self._send("value", self.run(**arguments))
        return True
