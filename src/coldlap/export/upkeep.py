"""Lists the cached programs, prunes them, and copies one out for the user to ship."""

import re
import shutil
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from coldlap.core.base import Record
from coldlap.core.errors import InputError
from coldlap.core.job import Export
from coldlap.core.program import Program
from coldlap.export import cache
from coldlap.inputs import files
from coldlap.store import jobs, runs
from coldlap.store.home import Home
from coldlap.store.series import latest_trusted_programs
from coldlap.system.files import replacing, require_writable

_KINDS = {".pte": ("a program", rb".{4}ET"), ".ptd": ("a file of weights", rb".{4}FT")}


class Cached(Record):
    program: Program
    bytes: int
    """With its companions."""
    used_at: float
    spared: bool
    """Whether it is a series' latest trusted program, or one that a run under way uses."""


def list_cache(home: Home) -> list[Cached]:
    """The cached programs, with the one that was unused for longest first."""
    spared = latest_trusted_programs(home.db)
    in_use = {(job.model, job.config) for job in jobs.unfinished(home.db)}
    # A file's time can be a little behind the clock.
    since = runs.working_since(home.db) - 2
    found = [
        Cached(
            program=program.but(cached=True),
            bytes=sum(file.stat().st_size for file in manifest.parent.iterdir()),
            used_at=manifest.stat().st_mtime,
            spared=program.sha256 in spared
            or (program.model, program.config) in in_use
            or manifest.stat().st_mtime >= since,
        )
        for manifest in (home.path / "programs").glob(f"*/{cache.MANIFEST}")
        if (program := cache.read_entry(manifest.parent))
    ]
    return sorted(found, key=lambda each: each.used_at)


def surplus(
    entries: Sequence[Cached], at: float, unused_s: float | None, max_bytes: float | None
) -> list[Cached]:
    """What has to go: all that is too old, and then the oldest until the rest fits."""
    total, chosen = sum(each.bytes for each in entries), []
    for entry in entries:
        too_old = unused_s is not None and at - entry.used_at > unused_s
        if not entry.spared and (too_old or (max_bytes is not None and total > max_bytes)):
            chosen.append(entry)
            total -= entry.bytes
    return chosen


def prune(
    home: Home,
    unused_s: float | None = None,
    max_bytes: float | None = None,
    *,
    dry_run: bool = False,
) -> Collection[Cached]:
    chosen = surplus(list_cache(home), time.time(), unused_s, max_bytes)
    for entry in () if dry_run else chosen:
        cache.remove(home, entry.program.path.parent.name)
    if unused_s is not None and not dry_run:
        files.prune(home, unused_s)
    return chosen


def require_folder(folder: Path, exports: Iterable[Export] = ()) -> None:
    """Makes the folder, and refuses it if a program would replace a file of another kind."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(folder, error) from None
    for export in exports:
        require_writable("--out", folder / f"{_stem(export)}.pte", *_KINDS[".pte"])


def copy_out(export: Export, program: Program, folder: Path) -> list[Path]:
    """The `.pte`, its weights and its tokenizer, each named after the model and config."""
    stem = _stem(export)
    companions = [*program.data, *filter(None, [program.tokenizer])]
    names = {program.path: f"{stem}.pte"} | {path: f"{stem}.{path.name}" for path in companions}
    try:
        for source, name in names.items():
            require_writable("--out", folder / name, *_kind_of(source))
        for source, name in names.items():
            with replacing(folder / name) as target:
                shutil.copyfile(source, target)
    except OSError as error:
        raise _cannot_write(folder, error) from None
    return [folder / name for name in names.values()]


def _stem(export: Export) -> str:
    # Seeded weights are in the name, since nobody should ship them by mistake.
    title = export.title + " seeded" * (export.weights == "seeded")
    return re.sub(r"[^\w.=+-]+", "-", title).strip(".-")[:200]


def _kind_of(source: Path) -> tuple[str, bytes]:
    """A tokenizer has no mark of its format, but each format's files begin with the same byte."""
    with source.open("rb") as file:
        return _KINDS.get(source.suffix, ("a tokenizer of this format", re.escape(file.read(1))))


def _cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {folder}: {error.strerror}. Give --out another folder.")
