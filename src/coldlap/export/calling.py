"""Calls the child that exports, and says whose fault a failure is and where its log lies."""

import re
from pathlib import Path
from typing import Any

from coldlap.core.errors import CannotExportError, DeviceError, ProgramError
from coldlap.core.job import Export
from coldlap.export.key import is_self_contained
from coldlap.export.processes import environment_for, exporter
from coldlap.plugins import RECIPES
from coldlap.runtimes.python import interpreter_at
from coldlap.store.home import Home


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
