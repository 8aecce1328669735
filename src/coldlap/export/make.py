"""Makes one program in a child process, which also checks it."""

import re
import shutil
import signal
import time
from pathlib import Path
from typing import Any

from coldlap.core.errors import CannotExportError, ProgramError
from coldlap.core.job import Export
from coldlap.core.program import SAMPLE_INPUTS, Check, Program
from coldlap.export.cache import PTE
from coldlap.export.key import versions_for
from coldlap.export.quality import quality_of
from coldlap.plugins import RECIPES
from coldlap.runtimes.python import interpreter_at
from coldlap.store.home import Home
from coldlap.system.files import sha256_of
from coldlap.system.memory import available_gb
from coldlap.system.remote import Remote

_QUIET = {
    "PYTHONWARNINGS": "ignore",
    "PYTHONDONTWRITEBYTECODE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    # tiktoken would cache a tokenizer by its path, and every export uses the same one.
    "TIKTOKEN_CACHE_DIR": "",
}


def make(home: Home, export: Export, key: str, folder: Path) -> Program:
    """Leaves the program's files in `folder`."""
    model, started = export.model, time.monotonic()
    _require_memory(export)
    if model.source.pte:
        shutil.copyfile(model.source.pte, folder / PTE)
    if model.tokenizer:
        shutil.copyfile(model.tokenizer, folder / f"tokenizer{model.tokenizer.suffix}")
    found = _in_child(home, export, folder, "export")
    tokenizer, evaluation = next(folder.glob("tokenizer*"), None), found.get("evaluation")
    return Program(
        path=folder / PTE,
        sha256=sha256_of(folder / PTE),
        bytes=sum(path.stat().st_size for path in [folder / PTE, *folder.glob("*.ptd")]),
        weights=export.weights,
        key=key,
        model=model.name,
        config=export.config,
        tokenizer=tokenizer,
        tokenizer_sha256=tokenizer and sha256_of(tokenizer),
        companions=_companions(folder),
        check=Check.model_validate(found["check"]),
        quality=evaluation and quality_of(evaluation["metric"], evaluation["scores"]),
        evaluation_sha256=evaluation and evaluation["sha256"],
        overlap=evaluation["overlap"] if evaluation else 0,
        calibration=found.get("calibration"),
        versions=versions_for(export) if export.lowering else {},
        export_s=round(time.monotonic() - started, 1),
        export_peak_mb=found["peak_mb"],
    )


def with_sample_inputs(home: Home, export: Export, program: Program, folder: Path) -> Program:
    """For a program that was cached without them. Leaves them in `folder`."""
    found = _in_child(home, export, folder, "sample_inputs")
    check = Check.model_validate(program.check.model_dump() | found["check"])
    return program.but(companions=program.companions | _companions(folder), check=check)


def _companions(folder: Path) -> dict[str, str]:
    paths = [*folder.glob(SAMPLE_INPUTS), *sorted(folder.glob("*.ptd"))]
    return {path.name: sha256_of(path) for path in paths}


def _in_child(home: Home, export: Export, folder: Path, method: str) -> dict[str, Any]:
    config = export.lowering
    what = f"The {'export' if config else 'check'} of {export.title}"
    python = interpreter_at(export.python) if export.python and config else None
    order = export.model_dump(mode="json") | {
        "recipe": config and config.recipe and RECIPES.reference(config.recipe)
    }
    environment = _QUIET | {"TMPDIR": str(folder)}
    with Remote("coldlap.export.child.main:Exporter", python, environment) as remote:
        try:
            found: dict[str, Any] = remote.call(
                what, export.model.export_timeout_s, method, folder=str(folder), order=order
            )
            if cause := found.get("cannot_export"):
                raise CannotExportError(f"{what} could not be done here. {cause}")
        except (ProgramError, CannotExportError) as error:
            # It is the kernel that kills a process when the machine runs out of memory.
            killed = remote.child.process.poll() == -signal.SIGKILL
            log = _save_log(home, export, remote.child.output(), folder)
            kind = CannotExportError if killed else type(error)
            raise kind(f"{error}\nThe whole log is in {log}" if config else str(error)) from None
    return found


def _save_log(home: Home, export: Export, output: str, folder: Path) -> Path:
    log = home.log(re.sub(r"[^\w.=-]+", "-", f"export {export.title}", flags=re.ASCII)[:150])
    tracebacks = (path.read_text() for path in folder.glob("traceback.txt"))
    log.write_text("\n".join([output, *tracebacks]))
    return log


def _require_memory(export: Export) -> None:
    needed_gb, free_gb = export.model.needs.export_memory_gb, available_gb()
    if needed_gb and needed_gb > free_gb:
        raise CannotExportError(
            f"The export of {export.title} needs {needed_gb:g} GB of memory, and {free_gb:.1f} GB "
            "is free. Free some, or export on a larger machine that shares COLDLAP_PROGRAMS_URL."
        )
