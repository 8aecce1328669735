"""Reads one folder of a lab, so that a broken file is an error only for whoever names it."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from coldlap.core.errors import InputError, unknown
from coldlap.lab.entries import Entry, yaml_files

log = logging.getLogger(__name__)

T = TypeVar("T")


class Folder(Generic[T]):
    """The models, pools, runtimes or deployments of a lab."""

    def __init__(
        self,
        what: str,
        path: Path,
        entries_in: Callable[[Path], Iterable[Entry]],
        read: Callable[[Entry], T],
    ) -> None:
        self._what = what
        self.usable: dict[str, T] = {}
        """By name, without aliases."""
        self.entries: dict[str, Entry] = {}
        """Where each name and alias was written."""
        self.problems: list[str] = []
        self._broken: dict[str, str] = {}
        self._unreadable: list[str] = []
        for file in yaml_files(path):
            try:
                entries = list(entries_in(file))
            except InputError as error:
                self._unreadable.append(str(error))
                self._refuse([file.stem], error)
            else:
                for entry in entries:
                    self._add(entry, read)
        for name in self._broken:
            self.usable.pop(name, None)

    def __contains__(self, name: str) -> bool:
        """Whether a file has this name, even a broken file."""
        return name in self.entries or name in self._broken

    def named(self, name: str, advice: str = "") -> T:
        """Finds one by its name or an alias. Naming a broken one raises its error."""
        own = self.entries[name].names[0] if name in self.entries else name
        if problem := self._broken.get(name) or self._broken.get(own):
            raise InputError(problem)
        if own not in self.usable:
            raise self.unknown(name, advice)
        return self.usable[own]

    def unknown(self, name: str, advice: str = "", also: Iterable[str] = ()) -> InputError:
        """The error for a name that no file has. `also` are the valid names that need no file."""
        fault = str(unknown(self._what, name, [*self.entries, *also]))
        hidden = [f"It may be in a file that cannot be read: {each}" for each in self._unreadable]
        return InputError(" ".join(filter(None, [fault, advice, *hidden])))

    def listed(self) -> dict[str, T]:
        """The usable ones, with a warning for each that is left out."""
        for problem in self.problems:
            log.warning("A broken %s is left out. %s", self._what, problem)
        return self.usable

    def _add(self, entry: Entry, read: Callable[[Entry], T]) -> None:
        names = entry.names
        try:
            self.usable[names[0]] = read(entry)
        except InputError as error:
            self._refuse(names, error)
        for name in names:
            if (other := self.entries.setdefault(name, entry)) is not entry:
                clash = f"{name!r} is already a name in {other.file.path}. Rename one."
                self._refuse(
                    [name], entry.error(("name" if name == names[0] else "aliases",), clash)
                )

    def _refuse(self, names: Iterable[str], error: InputError) -> None:
        self._broken = dict.fromkeys(names, str(error)) | self._broken
        # The members of a family share a mistake in what they inherit.
        if str(error) not in self.problems:
            self.problems.append(str(error))
