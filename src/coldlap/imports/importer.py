"""What an importer is, and which one a file gets."""

from collections.abc import Iterable
from typing import Protocol

from coldlap.core.errors import unknown
from coldlap.imports.draft import Draft
from coldlap.imports.source import Source
from coldlap.plugins import IMPORTERS


class Importer(Protocol):
    """A module with these two functions.

    One that takes whatever has the right general shape also sets `PRIORITY` below 0, so that it
    gives way to an importer that knows the very tool.
    """

    def recognises(self, source: Source) -> bool:
        """Whether the file has this format's own marks."""

    def read(self, source: Source) -> Iterable[Draft]:
        """A draft for each job. `source.skip` names a line; `source.error` refuses the file."""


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
