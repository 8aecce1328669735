"""Copies a program's files out of the cache, for the user to ship."""

import re
import shutil
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.core.job import Export
from coldlap.core.program import Program
from coldlap.system.files import replacing


def require_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(folder, error) from None


def copy_out(export: Export, program: Program, folder: Path) -> list[Path]:
    """The `.pte`, its weights and its tokenizer, each named after the model and config."""
    # Seeded weights are in the name, since nobody should ship them by mistake.
    title = export.title + " seeded" * (export.weights == "seeded")
    stem = re.sub(r"[^\w.=+-]+", "-", title).strip(".-")[:200]
    companions = [*program.data, *filter(None, [program.tokenizer])]
    names = {program.path: f"{stem}.pte"} | {path: f"{stem}.{path.name}" for path in companions}
    try:
        for source, name in names.items():
            with replacing(folder / name) as target:
                shutil.copyfile(source, target)
    except OSError as error:
        raise _cannot_write(folder, error) from None
    return [folder / name for name in names.values()]


def _cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {folder}: {error.strerror}. Give --out another folder.")
