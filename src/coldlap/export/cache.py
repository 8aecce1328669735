"""Programs on this machine: a folder for each key, which appears whole or not at all."""

import logging
import shutil
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coldlap.core.program import Program
from coldlap.store.home import Home, known_sha256
from coldlap.system.files import replacing

log = logging.getLogger(__name__)

MANIFEST = "program.json"
PTE = "model.pte"
READS = "reads.json"


def folder_of(home: Home, key: str) -> Path:
    return home.path / "programs" / key


def read_entry(folder: Path) -> Program | None:
    try:
        return placed(Program.model_validate_json((folder / MANIFEST).read_bytes()), folder)
    except (OSError, ValueError):
        return None


def placed(program: Program, folder: Path) -> Program:
    """The program with its paths inside `folder`. A home may move, and machines differ."""
    tokenizer = program.tokenizer and folder / program.tokenizer.name
    return program.but(path=folder / PTE, tokenizer=tokenizer)


def files_of(program: Program) -> dict[Path, str | None]:
    """Each of its files, with the hash that it must have."""
    tokenizer = {program.tokenizer: program.tokenizer_sha256} if program.tokenizer else {}
    companions = {program.path.with_name(name): sha for name, sha in program.companions.items()}
    return {program.path: program.sha256} | tokenizer | companions


def is_intact(home: Home, program: Program) -> bool:
    files = files_of(program).items()
    return all(path.is_file() and known_sha256(home, path) == sha256 for path, sha256 in files)


def find(home: Home, key: str) -> Program | None:
    """The cached program, which now counts as used."""
    folder = folder_of(home, key)
    if not (program := read_entry(folder)):
        return None
    if not is_intact(home, program):
        log.warning("The cached program in %s is damaged, and is not used.", folder)
        return None
    (folder / MANIFEST).touch()
    return program.but(cached=True)


def add(home: Home, program: Program, made_in: Path) -> Program:
    """Moves a scratch folder into the cache, without whatever else was made there."""
    for path in set(made_in.iterdir()) - {*files_of(placed(program, made_in)), made_in / READS}:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    (made_in / MANIFEST).write_text(placed(program, Path()).model_dump_json(indent=2))
    folder = folder_of(home, program.key)
    folder.parent.mkdir(exist_ok=True)
    remove(home, program.key)
    made_in.rename(folder)
    return placed(program, folder)


def amend(program: Program, made_in: Path) -> None:
    """Adds the companions in a scratch folder to a cached program."""
    for name in program.companions:
        if (made_in / name).exists():
            (made_in / name).replace(program.path.with_name(name))
    with replacing(program.path.with_name(MANIFEST)) as manifest:
        manifest.write_text(placed(program.but(cached=False), Path()).model_dump_json(indent=2))


def remove(home: Home, key: str) -> None:
    # Without its manifest a folder is no entry, so a removal that is cut short does no harm.
    (folder_of(home, key) / MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(folder_of(home, key), ignore_errors=True)


@contextmanager
def scratch(home: Home) -> Iterator[Path]:
    """An empty folder on the cache's disk. Hold the host: this clears what the killed left."""
    area = home.path / "scratch" / socket.gethostname()
    shutil.rmtree(area, ignore_errors=True)
    folder = area / uuid.uuid4().hex
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
