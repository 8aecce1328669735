"""Makes one program in a child process, which also checks and scores it."""

import math
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from coldlap.core.errors import CannotExportError
from coldlap.core.job import Export
from coldlap.core.program import MODULES, Check, Program, Quality
from coldlap.export.cache import PTE, READS
from coldlap.export.given import copy_given
from coldlap.export.key import versions_for
from coldlap.export.processes import call_exporter
from coldlap.export.reads import recorded
from coldlap.judge.intervals import mean_interval
from coldlap.plugins import RECIPES
from coldlap.store.home import Home
from coldlap.system.files import sha256_of
from coldlap.system.machine import available_gb

_RANGES = {"top1": (0.0, 1.0), "cosine": (-1.0, 1.0)}


def quality_of(metric: str, scores: Sequence[float]) -> Quality:
    found = Quality(metric=metric, value=fmean(scores), low=None, high=None, samples=len(scores))
    if len(scores) < 2:
        return found
    (low, high), (least, most) = mean_interval(scores), _RANGES.get(metric, (-math.inf, math.inf))
    return found.but(low=max(low, least), high=min(high, most))


def make(home: Home, export: Export, key: str, folder: Path) -> Program:
    """Leaves the program's files in `folder`."""
    model, started = export.model, time.monotonic()
    _require_memory(export)
    if model.source.pte:
        copy_given(model.source.pte, folder)
    if model.tokenizer:
        shutil.copyfile(model.tokenizer, folder / f"tokenizer{model.tokenizer.suffix}")
    found = call_exporter(home, export, folder, _step_for(export))
    tokenizer, evaluation = next(folder.glob("tokenizer*"), None), found.get("evaluation")
    hubs = (found["reads"] or {}).get("hubs", ())
    if found["reads"]:
        reads = recorded(home, export, key, found["reads"])
        (folder / READS).write_text(reads.model_dump_json())
        key = reads.key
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
        check=Check.model_validate(found.get("check", found)),
        quality=evaluation and quality_of(evaluation["metric"], evaluation["scores"]),
        evaluation_sha256=evaluation and evaluation["sha256"],
        overlap=evaluation["overlap"] if evaluation else 0,
        calibration=found.get("calibration"),
        versions=versions_for(export) if export.lowering else {},
        hub_commits={each["repository"]: each["commit"] for each in hubs},
        export_s=round(time.monotonic() - started, 1),
        export_peak_mb=found["peak_mb"],
    )


def with_sample_inputs(home: Home, export: Export, program: Program, folder: Path) -> Program:
    """For a program that was cached without them. Leaves them in `folder`."""
    found = call_exporter(home, export, folder, "coldlap.export.child.sample:save_alone")
    check = Check.model_validate(program.check.model_dump() | found["check"])
    return program.but(companions=program.companions | _companions(folder), check=check)


def _step_for(export: Export) -> str:
    if not export.lowering:
        return "coldlap.export.child.given:export"
    # ExecuTorch's LLM export builds the model too, so that recipe does the whole export.
    if export.lowering.is_language:
        return RECIPES.reference("language")
    return "coldlap.export.child.ordinary:export"


def _companions(folder: Path) -> dict[str, str]:
    paths = sorted([*folder.glob("*.clv"), *folder.glob("*.ptd"), *folder.glob(MODULES)])
    return {path.name: sha256_of(path) for path in paths}


def _require_memory(export: Export) -> None:
    needed_gb, free_gb = export.model.needs.export_memory_gb, available_gb()
    if needed_gb and needed_gb > free_gb:
        raise CannotExportError(
            f"The export of {export.title} needs {needed_gb:g} GB of memory, and {free_gb:.1f} GB "
            "is free. Free some, or export on a larger machine that shares COLDLAP_PROGRAMS_URL."
        )
