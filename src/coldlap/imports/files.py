"""Adds files of any known form to the store."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from coldlap.core.base import Record
from coldlap.core.errors import InputError
from coldlap.core.result import Result
from coldlap.imports.draft import Draft, results_of
from coldlap.imports.logs import read_log
from coldlap.imports.objects import has_objects, read_objects
from coldlap.imports.records import is_record, read_records
from coldlap.imports.source import Hints, Skipped, Source
from coldlap.imports.tables import read_table
from coldlap.imports.wide import read_wide
from coldlap.store.home import Home
from coldlap.store.results import save_results


class Imported(Record):
    imported: int
    """New results. The records of one job are one result."""
    duplicates: int
    failed: int
    """How many of the new and the duplicate results record a failure."""
    skipped: tuple[Skipped, ...]


def import_files(home: Home, paths: Sequence[Path], hints: Hints | None = None) -> Imported:
    """Reads everything before it stores anything, so an error leaves the store as it was.

    A file that was only found in a folder is skipped, with its cause, if it cannot be read.
    """
    results: list[Result] = []
    skipped: list[Skipped] = []
    for path, was_named in _files(paths):
        source = Source(path, hints or Hints())
        try:
            results += results_of(source, _drafts(source))
        except InputError as error:
            if was_named:
                raise
            source.skipped.clear()
            source.skip(None, str(error).removeprefix(f"{path}: "))
        skipped += sorted(source.skipped, key=lambda each: each.line or 0)
    added = save_results(home.db, results)
    failed = sum(result.status == "failed" for result in results)
    return Imported(
        imported=added, duplicates=len(results) - added, failed=failed, skipped=tuple(skipped)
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


def _drafts(source: Source) -> list[Draft]:
    text = source.text()
    if not text.strip(" \t\n[]"):
        source.skip(None, "the file is empty")
        return []
    # A record may quote a log, but a log does not start with a record.
    if not has_objects(text.lstrip()[:40]) and (drafts := read_log(source, text)) is not None:
        return drafts
    if has_objects(text):
        separator, rows = "", list(read_objects(source, text))
    else:
        separator, _, rows = read_table(source, text)
    if any(map(is_record, rows)):
        return read_records(source, rows, separator)
    return list(read_wide(source, rows, separator)) if rows else []
