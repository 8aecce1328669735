"""Programs that machines share through `COLDLAP_PROGRAMS_URL`."""

import logging
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from coldlap.core.errors import DeviceError
from coldlap.core.job import Export
from coldlap.core.program import Program
from coldlap.export import cache, reads
from coldlap.export.key import is_self_contained, key_of
from coldlap.store.buckets import bucket_at
from coldlap.store.home import Home

log = logging.getLogger(__name__)


def current_key(home: Home, export: Export, *, ask_hub: bool = False) -> str | None:
    """The key of a shared program that exporting now would give, if there is one."""
    if not home.programs_url:
        return None
    bucket, key = bucket_at(home.programs_url), key_of(home, export)
    with suppress(DeviceError), TemporaryDirectory() as folder:
        if is_self_contained(export):
            return key if bucket.has(f"{key}/{cache.MANIFEST}") else None
        bucket.get(f"{key}/{cache.READS}", file := Path(folder, cache.READS))
        then = reads.reads_in(file)
        return (
            then.key if then and reads.if_unchanged(home, export, then, ask_hub=ask_hub) else None
        )
    return None


def fetch(home: Home, key: str, folder: Path) -> Program | None:
    """Downloads the program into `folder`, if another machine has shared it."""
    if not home.programs_url:
        return None
    bucket = bucket_at(home.programs_url)
    try:
        if not bucket.get(f"{key}/{cache.MANIFEST}", folder / cache.MANIFEST):
            return None
        if program := cache.read_entry(folder):
            for path in cache.files_of(program):
                bucket.get(_name(program, path), path)
            bucket.get(f"{key}/{cache.READS}", folder / cache.READS)
            if program.key == key and cache.is_intact(home, program):
                return program
        log.warning("The shared program %s is damaged, and is not used.", bucket.location(key))
    except DeviceError as error:
        log.warning("%s The program is exported here instead.", error)
    return None


def share(home: Home, export: Export, program: Program) -> None:
    """Uploads the program unless it is there. A failure is tried again at its next use."""
    manifest, name = program.path.with_name(cache.MANIFEST), f"{program.key}/{cache.MANIFEST}"
    if not home.programs_url:
        return
    bucket = bucket_at(home.programs_url)
    try:
        if not bucket.has(name):
            for path in cache.files_of(program):
                bucket.put_file(_name(program, path), path)
            # Under its definition's key, the newest record takes the place of the one before.
            if (file := manifest.with_name(cache.READS)).exists():
                for key in (program.key, key_of(home, export)):
                    bucket.put_file(f"{key}/{cache.READS}", file)
            bucket.put_once(name, manifest.read_bytes())
    except DeviceError as error:
        log.warning("%s The program is not shared yet.", error)


def _name(program: Program, path: Path) -> str:
    # Two machines may export one key at once, so each one's files lie under their own hash.
    return f"{program.key}/{program.sha256}/{path.name}"
