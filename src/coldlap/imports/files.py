"""Adds files of any known format to the store: each is read whole, and then all are stored."""

import logging
import math
import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from secrets import token_hex
from tempfile import SpooledTemporaryFile
from typing import IO, Protocol

from coldlap.core.base import Record
from coldlap.core.errors import ColdlapError, InputError, StoreError, unknown
from coldlap.core.metric import METRICS, unit_in
from coldlap.core.result import Result
from coldlap.imports.draft import SAMPLED_DRAFTS, Draft, are_all_apart, failure_in
from coldlap.imports.names import is_latency
from coldlap.imports.results import results_of
from coldlap.imports.source import MALFORMED, Column, Hints, Skipped, Source, cause_of, cleaned
from coldlap.plugins import IMPORTERS, place_in_plugin
from coldlap.store.home import Home
from coldlap.store.results import add_results, stored_ids
from coldlap.system.clock import now

log = logging.getLogger(__name__)

_BATCH = 2000
"""Each is a transaction of its own, so that a long import does not hold up the lab's leases."""
_SPOOLED_IN_MEMORY = 2**25
_SPOOLED_TOGETHER = 500
_ALL_APART = (
    "Nearly every result is a series of its own, so no change can be seen. If they belong "
    "together, undo this import and repeat it with --model, --config or --pool."
)
_A_DIFFERENCE = re.compile("delta|diff|change|gain|overhead|offset|overrun|saved", re.IGNORECASE)


class Importer(Protocol):
    """A module with these two functions.

    One that takes whatever has the right general shape also sets `PRIORITY` below 0, so that it
    gives way to an importer that knows the very tool.
    """

    def recognises(self, source: Source) -> bool:
        """Whether the file has this format's own marks."""

    def read(self, source: Source) -> Iterable[Draft]:
        """A draft for each job. `source.skip` names a line; `source.error` refuses the file."""


class FileRead(Record):
    file: str
    format: str
    results: int
    columns: tuple[Column, ...] = ()
    """Empty unless they had to be guessed."""


class Imported(Record):
    imported: int
    """New results. The records of one job are one result."""
    duplicates: int
    failed: int
    """How many of the new and the duplicate results record a failure."""
    skipped: tuple[Skipped, ...]
    files: tuple[FileRead, ...] = ()
    warnings: tuple[str, ...] = ()
    id: str | None = None
    """What takes this import back. None if it stored nothing."""
    dry_run: bool = False


@dataclass
class _Tally:
    added: int = 0
    failed: int = 0
    would_add: set[int] = field(default_factory=set)
    """The hashes of the ids, for a dry run."""


def import_files(
    home: Home, paths: Sequence[Path], hints: Hints | None = None, *, dry_run: bool = False
) -> Imported:
    """Checks every file before it stores anything, so a wrong one leaves the store as it was.

    A file that was only found in a folder is skipped, with its cause, if it cannot be read.
    """
    sources: list[Source] = []
    checked: list[tuple[Source, FileRead, int]] = []
    sample: list[Draft] = []
    import_id, tally = f"{now():%Y%m%d-%H%M%S%f}"[:-3] + f"-{token_hex(2)}", _Tally()
    with _saying_how_far(tally, import_id), SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as spool:
        for path, was_named in _files(paths):
            sources.append(source := Source(path, hints or Hints()))
            try:
                start = spool.tell()
                if read := _read_into(spool, source, sample):
                    checked.append((source, read, start))
            except InputError as error:
                if was_named:
                    raise
                source.forget_skipped()
                source.skip(None, str(error).removeprefix(f"{path}: "))
            source.close()
        for source, read, start in checked:
            spool.seek(start)
            batches = (pickle.load(spool) for _ in range(0, read.results, _SPOOLED_TOGETHER))
            with _blaming(source, read.format):
                results = results_of(source, chain.from_iterable(batches), read.results, import_id)
                _store(home, results, tally, dry_run)
    added = tally.added + len(tally.would_add)
    return Imported(
        imported=added,
        duplicates=sum(read.results for _, read, _ in checked) - added,
        failed=tally.failed,
        skipped=tuple(each for source in sources for each in source.skipped()),
        files=tuple(read for _, read, _ in checked),
        warnings=(_ALL_APART,) if are_all_apart(sample) else (),
        id=import_id if tally.added else None,
        dry_run=dry_run,
    )


def importer_for(source: Source) -> tuple[str, Importer]:
    if name := source.hints.format:
        if name not in IMPORTERS:
            raise unknown("format", name, IMPORTERS)
        return name, IMPORTERS[name]
    priorities = {name: getattr(each, "PRIORITY", 0) for name, each in IMPORTERS.items()}
    for priority in sorted(set(priorities.values()), reverse=True):
        tried = sorted(name for name in priorities if priorities[name] == priority)
        match [name for name in tried if IMPORTERS[name].recognises(source)]:
            case [name]:
                return name, IMPORTERS[name]
            case [*names, last]:
                raise source.error(
                    f"it could be {', '.join(names)} or {last}. Choose one with --format."
                )
    raise source.error("no importer knows it. Install coldlap again, which brings them.")


def believable(source: Source, drafts: Iterable[Draft]) -> Iterator[Draft]:
    """Leaves out the figures that cannot be true, such as a -1 for "it did not run"."""
    for draft in drafts:
        figures = draft.figures
        draft.failure = draft.failure or failure_in(figures)
        if not all(map(math.isfinite, (*figures.values(), *draft.samples_ms))):
            source.skip(draft.line, "has a figure that is not a finite number")
            continue
        odd = [] if draft.failure else [name for name in figures if figures[name] <= 0]
        if latency := next(filter(is_latency, odd), None):
            source.skip(draft.line, f"{latency} is {figures[latency]:g}, which no run can take")
            continue
        for name in odd:
            if figures[name] < 0 and _is_never_negative(name):
                source.skip(draft.line, f"{name} is {figures[name]:g}, so that figure is left out")
                del draft.metrics[name]
        if draft.metrics or draft.failure or draft.exact:
            yield draft


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether the user named it. Hidden files in a folder are passed over."""
    for path in paths:
        if not path.is_dir():
            yield path, True
            continue
        for found in sorted(path.rglob("*")):
            is_hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if found.is_file() and not is_hidden:
                yield found, False


def _read_into(spool: IO[bytes], source: Source, sample: list[Draft]) -> FileRead | None:
    """Writes the file's drafts to the spool, and adds the first of them to the sample."""
    if not source.head.strip(" \t\n[]"):
        source.skip(None, "the file is empty")
        return None
    with _blaming(source, "an importer"):
        name, importer = importer_for(source)
    count = 0
    with _blaming(source, name):
        drafts = believable(source, map(_with_tidy_names, importer.read(source)))
        while batch := list(islice(drafts, _SPOOLED_TOGETHER)):
            pickle.dump(batch, spool)
            count += len(batch)
            for draft in batch[: SAMPLED_DRAFTS - len(sample)]:
                draft.about = {"model": source.path.name} | draft.about | source.hints.names
                sample.append(draft)
    if source.hints.columns and not source.columns:
        raise source.error(
            f"it was read as {name}, which --column does not change. Add --format table."
        )
    if not count and not source.skipped():
        source.skip(None, f"it was read as {name}, and holds no result")
    columns = tuple(source.columns)
    return FileRead(file=str(source.path), format=name, results=count, columns=columns)


def _with_tidy_names(draft: Draft) -> Draft:
    """Removes what cannot be seen from the names, so that it does not begin another series."""
    if not draft.exact:
        draft.about = {role: name for role, text in draft.about.items() if (name := _tidy(text))}
    return draft


@lru_cache(maxsize=4096)
def _tidy(name: str) -> str:
    return re.sub(r"\s", " ", cleaned(name)).strip()


def _is_never_negative(name: str) -> bool:
    """Whether this is a time or a rate. Memory may be negative, where tools report its growth."""
    unit = unit_in(name)
    is_time_or_rate = bool(unit and unit.suffix not in ("mb", "percent"))
    return name in METRICS or (is_time_or_rate and not _A_DIFFERENCE.search(name))


def _store(home: Home, results: Iterator[Result], tally: _Tally, dry_run: bool) -> None:
    while batch := list(islice(results, _BATCH)):
        tally.failed += sum(result.status == "failed" for result in batch)
        if dry_run:
            ids = {result.id for result in batch}
            with home.db.read() as connection:
                tally.would_add.update(map(hash, ids - stored_ids(connection, ids)))
        else:
            with home.db.write() as connection:
                added = add_results(connection, batch)
            tally.added += added


@contextmanager
def _blaming(source: Source, importer: str) -> Iterator[None]:
    """Turns an importer's failure on a malformed file into an error that names both."""
    try:
        yield
    except (ColdlapError, OSError):
        raise
    except Exception as error:
        is_plugin = importer in IMPORTERS and not IMPORTERS.reference(importer).startswith(
            "coldlap."
        )
        if (place := place_in_plugin(error)) or is_plugin:
            raise source.error(
                f"the plugin {importer if is_plugin else 'for imports'} failed "
                f"{place or 'with a wrong Draft'}: {type(error).__name__}: {error}. That is a "
                "fault of the plugin, not of this file. Fix it, or tell its author."
            ) from None
        if not isinstance(error, MALFORMED):
            raise
        raise source.error(
            f"as {importer} reads it, it {cause_of(error)}. Check that the file is whole, "
            "or choose another --format."
        ) from None


@contextmanager
def _saying_how_far(tally: _Tally, import_id: str) -> Iterator[None]:
    """Adds to any error how many results were stored, and how to go on or take them back."""
    try:
        yield
    except BaseException as error:
        stored = "Nothing was stored."
        if tally.added:
            stored = (
                f"{tally.added:,} results were stored before that. Run the import again to add "
                f"the rest, or take them back with `coldlap import --undo {import_id}`."
            )
        if isinstance(error, ColdlapError):
            raise type(error)(f"{error} {stored}") from None
        if isinstance(error, OSError | MemoryError):
            cause = str(error) or "no memory is left"
            raise StoreError(f"The import stopped: {cause}. {stored}") from None
        log.warning("%s", stored)
        raise
