"""Makes one program in a child process, which also checks it."""

import shutil
import time
from pathlib import Path

from coldlap.core.errors import ProgramError
from coldlap.core.job import Export
from coldlap.core.program import Check, Program
from coldlap.export.cache import PTE
from coldlap.export.configs import config_of
from coldlap.export.key import versions_for
from coldlap.runtimes.python import interpreter_at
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


def make(export: Export, key: str, folder: Path) -> Program:
    """Leaves the program's files in `folder`."""
    model, started = export.model, time.monotonic()
    _require_room(export)
    config = config_of(export)
    if model.source.pte:
        shutil.copyfile(model.source.pte, folder / PTE)
    if model.tokenizer:
        shutil.copyfile(model.tokenizer, folder / f"tokenizer{model.tokenizer.suffix}")
    python = interpreter_at(export.python) if export.python and config else None
    with Remote(
        "coldlap.export.child.main:Exporter", python, _QUIET | {"TMPDIR": str(folder)}
    ) as child:
        found = child.call(
            f"The {'export' if config else 'check'} of {export.title}",
            model.export_timeout_s,
            "export",
            folder=str(folder),
            order=export.model_dump(mode="json") | {"config": config and config.model_dump()},
        )
    tokenizer = next(folder.glob("tokenizer*"), None)
    return Program(
        path=folder / PTE,
        sha256=sha256_of(folder / PTE),
        bytes=(folder / PTE).stat().st_size,
        weights=export.weights,
        key=key,
        model=model.name,
        config=export.config,
        tokenizer=tokenizer,
        tokenizer_sha256=tokenizer and sha256_of(tokenizer),
        check=Check.model_validate(found["check"]),
        versions=versions_for(export) if config else {},
        export_s=round(time.monotonic() - started, 1),
        export_peak_mb=found["peak_mb"],
    )


def _require_room(export: Export) -> None:
    needed_gb, free_gb = export.model.needs.export_memory_gb, available_gb()
    if needed_gb and needed_gb > free_gb:
        raise ProgramError(
            f"The export of {export.title} needs {needed_gb:g} GB of memory, and {free_gb:.1f} GB "
            "is free. Free some, or export on a larger machine that shares COLDLAP_PROGRAMS_URL."
        )
