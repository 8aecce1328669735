"""Copies the built-in lab."""

import shutil
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.lab.lab import BUILT_IN, FOLDERS
from coldlap.lab.schemas import write_schemas


def copy_lab(root: Path) -> tuple[list[Path], list[Path]]:
    """The files that were written, and those that were there already and are left as they are."""
    written: list[Path] = []
    kept: list[Path] = []
    try:
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True, exist_ok=True)
            for source in sorted((BUILT_IN / folder).glob("*.*")):
                target = root / folder / source.name
                if target.exists():
                    kept.append(target)
                elif source.suffix in (".yaml", ".py"):
                    written.append(shutil.copyfile(source, target))
    except OSError as error:
        raise InputError(f"Cannot write a lab in {root}: {error}. Name another folder.") from None
    return written + write_schemas(root), kept
