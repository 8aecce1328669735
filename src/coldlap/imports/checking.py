"""Reads a whole file with its importer, and keeps the drafts in a spool until they are stored."""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import IO, NamedTuple

from coldlap.imports.believable import believable
from coldlap.imports.draft import Draft
from coldlap.imports.importer import importer_for
from coldlap.imports.report import FileRead
from coldlap.imports.series_count import SeriesCount
from coldlap.imports.source import MALFORMED, Source, cause_of, cleaned

_TOGETHER = 500


class Checked(NamedTuple):
    source: Source
    read: FileRead
    spool: IO[bytes]
    start: int

    def drafts(self) -> Iterator[Draft]:
        self.spool.seek(self.start)
        for _ in range(0, self.read.results, _TOGETHER):
            yield from pickle.load(self.spool)


def check(source: Source, spool: IO[bytes], series: SeriesCount) -> Checked | None:
    if not source.head.strip(" \t\n[]"):
        source.skip(None, "the file is empty")
        return None
    with blaming(source, "an importer"):
        name, importer = importer_for(source)
    start, count = spool.tell(), 0
    with blaming(source, name):
        drafts = believable(source, map(_with_tidy_names, importer.read(source)))
        while batch := list(islice(drafts, _TOGETHER)):
            pickle.dump(batch, spool)
            count += len(batch)
            for draft in batch:
                draft.about = {"model": source.path.name} | draft.about | source.hints.names
                series.add(draft)
    if source.hints.columns and not source.columns:
        raise source.error(
            f"it was read as {name}, which --column does not change. Add --format table."
        )
    if not count and not source.skipped():
        source.skip(None, f"it was read as {name}, and holds no result")
    columns = tuple(source.columns)
    read = FileRead(file=str(source.path), format=name, results=count, columns=columns)
    return Checked(source, read, spool, start)


def _with_tidy_names(draft: Draft) -> Draft:
    """What cannot be seen in a name must not begin another series."""
    if not draft.exact:
        draft.about = {role: name for role, text in draft.about.items() if (name := _tidy(text))}
    return draft


@lru_cache(maxsize=4096)
def _tidy(name: str) -> str:
    return re.sub(r"\s", " ", cleaned(name)).strip()


@contextmanager
def blaming(source: Source, importer: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise source.error(
            f"as {importer} reads it, it {cause_of(error)}. Check that the file is whole, "
            "or choose another --format."
        ) from None
