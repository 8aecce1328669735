"""Copies a program's files out of the cache, for the user to ship."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.core.job import Export
from coldlap.core.program import Program
from coldlap.system.files import replacing, require_writable

_KINDS = {".pte": ("a program", rb".{4}ET"), ".ptd": ("a file of weights", rb".{4}FT")}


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
