"""Adds files of any known form to the store."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from secrets import token_hex

from coldlap.core.errors import ColdlapError, InputError, StoreError
from coldlap.core.result import Result
from coldlap.imports.believable import believable
from coldlap.imports.importer import Importer, importer_for
from coldlap.imports.report import FileRead, Imported
from coldlap.imports.results import results_of
from coldlap.imports.series_count import SeriesCount
from coldlap.imports.source import MALFORMED, Hints, Source, cause_of
from coldlap.store.home import Home
from coldlap.store.results import add_results, stored_ids
from coldlap.system.clock import now

__all__ = ["Imported", "import_files"]

log = logging.getLogger(__name__)

_BATCH = 2000
"""Each is a transaction of its own, so that a long import does not hold up the lab's leases."""
_ALL_APART = (
    "Nearly every result is a series of its own, so no change can be seen. If they belong "
    "together, import them with --model, --config or --pool."
)


@dataclass
class _Tally:
    added: int = 0
    failed: int = 0
    would_add: set[str] = field(default_factory=set)


def import_files(
    home: Home, paths: Sequence[Path], hints: Hints | None = None, *, dry_run: bool = False
) -> Imported:
    """Checks every file before it stores anything, so a wrong one leaves the store as it was.

    A file that was only found in a folder is skipped, with its cause, if it cannot be read.
    """
    sources, series = [], SeriesCount()
    checked: list[tuple[Source, Importer, FileRead]] = []
    for path, was_named in _files(paths):
        sources.append(source := Source(path, hints or Hints()))
        try:
            checked += _checked(source, series)
        except InputError as error:
            if was_named:
                raise
            source.forget_skipped()
            source.skip(None, str(error).removeprefix(f"{path}: "))
        source.close()
    tally, import_id = _Tally(), f"{now():%Y%m%d-%H%M%S%f}"[:-3] + f"-{token_hex(2)}"
    with _saying_how_far(tally, import_id):
        for source, importer, read in checked:
            with _blaming(source, read.format):
                drafts = believable(source, importer.read(source))
                _store(home, results_of(source, drafts, read.results, import_id), tally, dry_run)
            source.close()
    added = tally.added + len(tally.would_add)
    return Imported(
        imported=added,
        duplicates=sum(read.results for *_, read in checked) - added,
        failed=tally.failed,
        skipped=tuple(each for source in sources for each in source.skipped()),
        files=tuple(read for *_, read in checked),
        warnings=(_ALL_APART,) if series.are_all_apart() else (),
        id=import_id if tally.added else None,
        dry_run=dry_run,
    )


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    for path in paths:
        if not path.is_dir():
            yield path, True
            continue
        for found in sorted(path.rglob("*")):
            is_hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if found.is_file() and not is_hidden:
                yield found, False


def _checked(source: Source, series: SeriesCount) -> list[tuple[Source, Importer, FileRead]]:
    if not source.head.strip(" \t\n[]"):
        source.skip(None, "the file is empty")
        return []
    with _blaming(source, "an importer"):
        name, importer = importer_for(source)
    count = 0
    hinted = source.hints.model_dump(include={"model", "config", "pool"}, exclude_none=True)
    with _blaming(source, name):
        for draft in believable(source, importer.read(source)):
            count += 1
            draft.about = {"model": source.path.name} | draft.about | hinted
            series.add(draft)
    if source.hints.columns and not source.columns:
        raise source.error(
            f"it was read as {name}, which --column does not change. Add --format table."
        )
    if not count and not source.skipped():
        source.skip(None, f"it was read as {name}, and holds no result")
    read = FileRead(
        file=str(source.path), format=name, results=count, columns=tuple(source.columns)
    )
    return [(source, importer, read)]


def _store(home: Home, results: Iterator[Result], tally: _Tally, dry_run: bool) -> None:
    while batch := list(islice(results, _BATCH)):
        tally.failed += sum(result.status == "failed" for result in batch)
        if dry_run:
            ids = {result.id for result in batch}
            with home.db.read() as connection:
                tally.would_add |= ids - stored_ids(connection, ids)
        else:
            with home.db.write() as connection:
                added = add_results(connection, batch)
            tally.added += added


@contextmanager
def _blaming(source: Source, importer: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise source.error(
            f"as {importer} reads it, it {cause_of(error)}. Check that the file is whole, "
            "or choose another --format."
        ) from None


@contextmanager
def _saying_how_far(tally: _Tally, import_id: str) -> Iterator[None]:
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
            raise StoreError(
                f"The import stopped: {str(error) or 'no memory is left'}. {stored}"
            ) from None
        log.warning("%s", stored)
        raise
