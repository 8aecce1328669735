"""Makes one program in a child process, which also checks and scores it, and judges that check."""

import atexit
import os
import re
import shutil
import socket
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from coldlap.core.errors import CannotExportError, DeviceError, ProgramError
from coldlap.core.job import Export
from coldlap.core.metric import Estimate
from coldlap.core.program import MODULES, PTE, Check, Program
from coldlap.core.quality import Scores
from coldlap.export.cache import READS
from coldlap.export.given import copy_given
from coldlap.export.key import is_self_contained, recorded, versions_for
from coldlap.judge.quality import quality_of
from coldlap.plugins import RECIPES
from coldlap.runtimes.python import interpreter_at
from coldlap.store.home import Home
from coldlap.system.child import Channel, Remote
from coldlap.system.files import sha256_of
from coldlap.system.machine import available_gb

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
_LOST_DB = 6
"""The floor for a small part of an output, which even in float32 agrees less than the whole."""

_IS_FLOAT_DB = 80
_CHECK, _EXPORT = "coldlap.export.child.checks:check_given", "coldlap.export.child.ordinary:export"


def make(home: Home, export: Export, key: str, folder: Path) -> Program:
    """Exports or copies a program, checks it, and leaves its files in `folder`."""
    model, started = export.model, time.monotonic()
    _require_memory(export)
    if model.source.pte:
        copy_given(model.source.pte, folder)
    if model.tokenizer:
        shutil.copyfile(model.tokenizer, folder / f"tokenizer{model.tokenizer.suffix}")
    found = _call_exporter(home, export, folder)
    tokenizer = next(folder.glob("tokenizer*"), None)
    hubs = (found["reads"] or {}).get("hubs", ())
    if found["reads"]:
        reads = recorded(home, export, key, found["reads"])
        (folder / READS).write_text(reads.model_dump_json())
        key = reads.key
    companions = sorted([*folder.glob("*.clv"), *folder.glob("*.ptd"), *folder.glob(MODULES)])
    program = Program(
        path=folder / PTE,
        sha256=sha256_of(folder / PTE),
        bytes=sum(path.stat().st_size for path in [folder / PTE, *folder.glob("*.ptd")]),
        weights=export.weights,
        key=key,
        model=model.name,
        config=export.config,
        tokenizer=tokenizer,
        tokenizer_sha256=tokenizer and sha256_of(tokenizer),
        companions={path.name: sha256_of(path) for path in companions},
        check=Check.model_validate(found["check"]),
        calibration=found.get("calibration"),
        versions=versions_for(export) if export.lowering else {},
        hub_commits={each["repository"]: each["commit"] for each in hubs},
        export_s=round(time.monotonic() - started, 1),
        export_peak_mb=found["peak_mb"],
    )
    if not found.get("evaluation"):
        return program
    scores = Scores.model_validate(found["evaluation"])
    (file := program.scores_file(scores.sha256)).write_text(scores.model_dump_json())
    program = program.but(companions=program.companions | {file.name: sha256_of(file)})
    return with_scores(program, scores)


def with_scores(program: Program, scores: Scores) -> Program:
    quality = quality_of(scores)
    is_float = not program.tokenizer and (program.check.sqnr_db or 0) > _IS_FLOAT_DB
    if quality.loss and not quality.unlike_float and is_float:
        # It computes what the float model does, so other samples would not differ either.
        quality = quality.but(loss=Estimate(median=0, low=0, high=0))
    return program.but(quality=quality, evaluation_sha256=scores.sha256, overlap=scores.overlap)


def fault_in(check: Check, export: Export) -> str | None:
    """Why a program fails its check, if it does.

    This is judged at each use, so a program that fails stays cached, and neither the next run nor a
    change of the floor has to wait for its export again.
    """
    if not (config := export.lowering):
        return None
    # A config that returns a program's bytes leaves the share unknown.
    share = check.delegated_share
    took_some = config.backend in check.backends if share is None else share > 0
    if config.backend and not took_some:
        return (
            f"{config.backend} took none of its operators, so the number would not be that "
            "backend's. Choose another config, or change the model."
        )
    own_floor = export.model.min_sqnr_db
    floor = config.min_sqnr_db if own_floor is None else own_floor
    at_bounds = "at the least or greatest dynamic size, "
    for where, sqnr_db in (("", check.sqnr_db), (at_bounds, check.bounds_sqnr_db)):
        if sqnr_db is not None and sqnr_db < floor:
            return (
                f"{where}its output agrees with the eager model's to {sqnr_db:.1f} dB, under "
                f"{floor:g} dB. If that is expected, set min_sqnr_db in the model's file."
            )
    if (part := check.weakest_part) and part.sqnr_db < min(floor, _LOST_DB):
        return (
            f"a part of its output is lost. {part.describe()} "
            "If the loss is expected, set min_sqnr_db in the model's file."
        )
    language = export.model.source.language
    expected = language.expect if language and export.weights == "pretrained" else None
    if expected and check.text is not None and expected not in check.text:
        return (
            f"it wrote {check.text!r}, which lacks {expected!r}. "
            "Check the weights and source.language.expect."
        )
    return None


def _require_memory(export: Export) -> None:
    needed_gb, free_gb = export.model.needs.export_memory_gb, available_gb()
    if needed_gb and needed_gb > free_gb:
        raise CannotExportError(
            f"The export of {export.title} needs {needed_gb:g} GB of memory, and {free_gb:.1f} GB "
            "is free. Free some, or export on a larger machine that shares COLDLAP_PROGRAMS_URL."
        )


def _call_exporter(home: Home, export: Export, folder: Path) -> dict[str, Any]:
    config = export.lowering
    what = f"The {'export' if config else 'check'} of {export.title}"
    recipe = config and config.recipe and RECIPES.reference(config.recipe)
    # ExecuTorch's LLM export builds the model too, so that recipe does the whole export.
    step = _CHECK if not config else str(recipe) if config.is_language else _EXPORT
    record = not is_self_contained(export)
    return call_child(home, export, folder, step, what, {"recipe": recipe}, record=record)


def call_child(
    home: Home,
    export: Export,
    folder: Path,
    step: str,
    what: str,
    more: Mapping[str, Any],
    *,
    record: bool = False,
) -> dict[str, Any]:
    """Calls `step` with the export and `more`, and returns what it found, its memory and its reads.

    The kind of error that it raises says whose fault it is.
    """
    config, language, base = export.lowering, export.model.source.language, export.model.base
    python = interpreter_at(export.python) if export.python and config else None
    order = export.model_dump(mode="json") | dict(more)
    ways = {base.repository: f"{base.way_to_access}; or remove base."} if base else {}
    ways |= {language.repository: language.ways_to_weights} if language else {}
    order["ways_to_weights"] = {str(name): text for name, text in ways.items()}
    # Forking is not safe on macOS once its system libraries are loaded.
    forks = bool(config and not config.is_language) and sys.platform == "linux"
    with _exporter(python, forks=forks) as remote:
        remote.child.trim_output(0)  # What a reused process printed is another export's.
        try:
            reply = (partial(_in_a_fork, remote) if forks else remote.call)(
                what,
                export.model.export_timeout_s,
                "run",
                step=step,
                folder=str(folder),
                environment={**os.environ, **_ENVIRONMENT, "TMPDIR": str(folder)},
                record=record,
                order=order,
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


@contextmanager
def _exporter(python: Path | None, *, forks: bool) -> Iterator[Remote]:
    """A process for one export. One that forks is kept, since its imports take most of the time."""
    if not forks:
        with Remote("coldlap.export.child.main:Exporter", python, _ENVIRONMENT) as remote:
            yield remote
        return
    key = (python, frozenset(i for i in os.environ.items() if i[0].startswith(_READ_AT_IMPORT)))
    with _lock:
        kept = _idle.pop(key, None)
    if kept and kept.child.process.poll() is not None:
        kept.close()
        kept = None
    remote = kept or Remote("coldlap.export.child.main:ForkingExporter", python, _ENVIRONMENT)
    try:
        yield remote
    except BaseException:
        remote.close()
        raise
    with _lock:
        _close_idle()
        _idle[key] = remote


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.popitem()[1].close()


def _logged(home: Home, export: Export, text: str) -> str:
    """Saves the log, and gives the sentence that names it."""
    try:
        log = home.log(re.sub(r"[^\w=-]+", "-", f"export {export.title}", flags=re.ASCII)[:150])
        log.write_text(text, errors="replace")
    except OSError:
        return ""  # A full disk must not hide the export's own error.
    return f" The whole log is in {log}"


def _in_a_fork(server: Remote, what: str, timeout_s: float, method: str, **arguments: Any) -> Any:
    """Makes one call to a new fork of the server, and ends the fork."""
    mine, theirs = socket.socketpair()
    with mine:
        with theirs:
            pid = server.call(what, timeout_s, "fork", theirs)
        end = partial(server.call, what, timeout_s, "end", pid=pid)
        fork = Channel(mine, end, server.child.last_output)
    with fork.connection:
        reply = fork.call(what, timeout_s, method, **arguments)
    end()
    return reply
