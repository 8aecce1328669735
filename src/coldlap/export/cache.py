"""The cache of programs, on this machine and as shared through `COLDLAP_PROGRAMS_URL`.

Each key has a folder, which appears whole or not at all.
"""

import logging
import shutil
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from coldlap.core.errors import DeviceError
from coldlap.core.job import Export
from coldlap.core.program import PTE, Program
from coldlap.export.key import DEFINITION_DIGITS, if_unchanged, is_self_contained, key_of, reads_in
from coldlap.store.buckets import bucket_at
from coldlap.store.home import Home, known_sha256
from coldlap.system.files import replacing

log = logging.getLogger(__name__)
MANIFEST = "program.json"
READS = "reads.json"


def folder_of(home: Home, key: str) -> Path:
    return home.path / "programs" / key


def current_key(home: Home, export: Export, *, ask_hub: bool = False) -> str | None:
    """The key of the program that exporting now would give, if that is known."""
    definition = key_of(home, export)
    if is_self_contained(export):
        return definition
    files = folder_of(home, definition).parent.glob(f"{definition[:DEFINITION_DIGITS]}*/{READS}")
    for file in sorted(files, key=lambda file: -file.stat().st_mtime):
        if (then := reads_in(file)) and (now := if_unchanged(home, export, then, ask_hub=ask_hub)):
            if now != then:
                with replacing(file) as renewed:
                    renewed.write_text(now.model_dump_json())
            return now.key
    return None


def find(home: Home, key: str) -> Program | None:
    """The cached program, which now counts as used."""
    folder = folder_of(home, key)
    if not (program := read_entry(folder)):
        return None
    if not _is_intact(home, program):
        log.warning("The cached program in %s is damaged, and is not used.", folder)
        return None
    (folder / MANIFEST).touch()
    return program.but(cached=True)


def read_entry(folder: Path) -> Program | None:
    try:
        program = Program.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    # No migration reaches a shared bucket, whose manifests may be older than this field.
    is_calibrated = program.versions and program.config == "xnnpack_q8"
    if is_calibrated and "calibration" not in program.model_fields_set:
        program = program.but(calibration="noise")
    return _placed(program, folder)


def add(home: Home, program: Program, made_in: Path) -> Program:
    """Moves a scratch folder into the cache, without whatever else was made there."""
    for path in set(made_in.iterdir()) - {*_files_of(_placed(program, made_in)), made_in / READS}:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    (made_in / MANIFEST).write_text(_placed(program, Path()).model_dump_json(indent=2))
    folder = folder_of(home, program.key)
    folder.parent.mkdir(exist_ok=True)
    remove(home, program.key)
    made_in.rename(folder)
    return _placed(program, folder)


def remove(home: Home, key: str) -> None:
    # Without its manifest a folder is not an entry, so a removal that is cut short does no harm.
    (folder_of(home, key) / MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(folder_of(home, key), ignore_errors=True)


@contextmanager
def scratch(home: Home) -> Iterator[Path]:
    """An empty folder on the cache's disk. Hold the host, since this clears older ones."""
    area = home.path / "scratch" / socket.gethostname()
    shutil.rmtree(area, ignore_errors=True)
    folder = area / uuid.uuid4().hex
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def shared_key(home: Home, export: Export, *, ask_hub: bool = False) -> str | None:
    """The key of a shared program that exporting now would give, if there is one."""
    if not home.programs_url:
        return None
    bucket, key = bucket_at(home.programs_url), key_of(home, export)
    with suppress(DeviceError), TemporaryDirectory() as folder:
        if is_self_contained(export):
            return key if bucket.has(f"{key}/{MANIFEST}") else None
        bucket.get(f"{key}/{READS}", file := Path(folder, READS))
        if (then := reads_in(file)) and if_unchanged(home, export, then, ask_hub=ask_hub):
            return then.key
    return None


def fetch(home: Home, key: str) -> Program | None:
    """Downloads a program that another machine has shared. The caller must hold the host."""
    assert home.programs_url
    bucket = bucket_at(home.programs_url)
    try:
        with scratch(home) as folder:
            if not bucket.get(f"{key}/{MANIFEST}", folder / MANIFEST):
                return None
            if program := read_entry(folder):
                for path in _files_of(program):
                    bucket.get(_shared_name(program, path), path)
                bucket.get(f"{key}/{READS}", folder / READS)
                if program.key == key and _is_intact(home, program):
                    return add(home, program, folder).but(cached=True)
        log.warning("The shared program %s is damaged, and is not used.", bucket.location(key))
    except DeviceError as error:
        log.warning("%s The program is exported here instead.", error)
    return None


def share(home: Home, export: Export, program: Program) -> None:
    """Uploads the program unless it is there. A failure is tried again at its next use."""
    manifest, name = program.path.with_name(MANIFEST), f"{program.key}/{MANIFEST}"
    if not home.programs_url:
        return
    bucket = bucket_at(home.programs_url)
    try:
        if not bucket.has(name):
            for path in _files_of(program):
                bucket.put_file(_shared_name(program, path), path)
            # Under its definition's key, the newest record takes the place of the one before.
            if (file := manifest.with_name(READS)).exists():
                for key in (program.key, key_of(home, export)):
                    bucket.put_file(f"{key}/{READS}", file)
            bucket.put_once(name, manifest.read_bytes())
    except DeviceError as error:
        log.warning("%s The program is not shared yet.", error)


def _placed(program: Program, folder: Path) -> Program:
    """The program with its paths inside `folder`. A home may move, and machines differ."""
    tokenizer = program.tokenizer and folder / program.tokenizer.name
    return program.but(path=folder / PTE, tokenizer=tokenizer)


def _files_of(program: Program) -> dict[Path, str | None]:
    """Each of a program's files, with the hash that it must have."""
    tokenizer = {program.tokenizer: program.tokenizer_sha256} if program.tokenizer else {}
    companions = {program.path.with_name(name): sha for name, sha in program.companions.items()}
    return {program.path: program.sha256} | tokenizer | companions


def _is_intact(home: Home, program: Program) -> bool:
    files = _files_of(program).items()
    return all(path.is_file() and known_sha256(home, path) == sha256 for path, sha256 in files)


def _shared_name(program: Program, path: Path) -> str:
    # Two machines may export one key at once, so each one's files lie under their own hash.
    return f"{program.key}/{program.sha256}/{path.name}"
