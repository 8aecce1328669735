"""Adds files of any known form to the store."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from secrets import token_hex
from tempfile import SpooledTemporaryFile

from coldlap.core.errors import ColdlapError, InputError, StoreError
from coldlap.core.result import Result
from coldlap.imports.checking import Checked, blaming, check
from coldlap.imports.report import Imported
from coldlap.imports.results import results_of
from coldlap.imports.series_count import SeriesCount
from coldlap.imports.source import Hints, Source
from coldlap.store.home import Home
from coldlap.store.results import add_results, stored_ids
from coldlap.system.clock import now

__all__ = ["Imported", "import_files"]

log = logging.getLogger(__name__)

_BATCH = 2000
"""Each is a transaction of its own, so that a long import does not hold up the lab's leases."""
_SPOOLED_IN_MEMORY = 2**25
_ALL_APART = (
    "Nearly every result is a series of its own, so no change can be seen. If they belong "
    "together, undo this import and repeat it with --model, --config or --pool."
)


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
    checked: list[Checked] = []
    series, tally = SeriesCount(), _Tally()
    import_id = f"{now():%Y%m%d-%H%M%S%f}"[:-3] + f"-{token_hex(2)}"
    with _saying_how_far(tally, import_id), SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as spool:
        for path, was_named in _files(paths):
            sources.append(source := Source(path, hints or Hints()))
            try:
                checked += filter(None, [check(source, spool, series)])
            except InputError as error:
                if was_named:
                    raise
                source.forget_skipped()
                source.skip(None, str(error).removeprefix(f"{path}: "))
            source.close()
        for each in checked:
            with blaming(each.source, each.read.format):
                results = results_of(each.source, each.drafts(), each.read.results, import_id)
                _store(home, results, tally, dry_run)
    added = tally.added + len(tally.would_add)
    return Imported(
        imported=added,
        duplicates=sum(each.read.results for each in checked) - added,
        failed=tally.failed,
        skipped=tuple(each for source in sources for each in source.skipped()),
        files=tuple(each.read for each in checked),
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
            cause = str(error) or "no memory is left"
            raise StoreError(f"The import stopped: {cause}. {stored}") from None
        log.warning("%s", stored)
        raise
