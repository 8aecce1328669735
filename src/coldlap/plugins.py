"""The registries of experiments, pools, runners, recipes and importers, which entry points fill.

coldlap's own are listed in its `pyproject.toml`, just as those of any other package.
"""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from traceback import walk_tb
from typing import Any

from coldlap.core.errors import InputError
from coldlap.core.metric import METRICS


class Registry(Mapping[str, Any]):
    """The objects of one entry point group. Each is imported only when it is asked for."""

    def __init__(self, group: str) -> None:
        self.group = group

    def reference(self, name: str) -> str:
        """Its `module:attribute`, for a child process to import."""
        first, *others = self._entries[name]
        if clash := next((each for each in others if each.value != first.value), None):
            raise InputError(
                f"Both {first.value} and {clash.value} are installed as {name!r} in {self.group}. "
                "Uninstall one of their packages."
            )
        return first.value

    def __getitem__(self, name: str) -> Any:
        reference = self.reference(name)
        try:
            return self._entries[name][0].load()
        except Exception as error:
            raise InputError(
                f"The plugin {name!r} in {self.group} ({reference}) does not load: "
                f"{type(error).__name__}: {error}. Fix or uninstall its package."
            ) from None

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @cached_property
    def _entries(self) -> dict[str, list[EntryPoint]]:
        found: dict[str, list[EntryPoint]] = {}
        for entry in entry_points(group=self.group):
            found.setdefault(entry.name, []).append(entry)
        return found


EXPERIMENTS = Registry("coldlap.experiments")
POOLS = Registry("coldlap.pools")
RUNNERS = Registry("coldlap.runners")
RECIPES = Registry("coldlap.recipes")
IMPORTERS = Registry("coldlap.importers")


def place_in_plugin(error: BaseException) -> str | None:
    """The innermost line of another package's importer through which an error passed."""
    theirs = {IMPORTERS.reference(name).partition(".")[0] for name in IMPORTERS} - {"coldlap"}
    places = [
        f"in {frame.f_code.co_filename}, line {line}"
        for frame, line in walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in theirs
    ]
    return places[-1] if places else None


@cache
def add_metrics_of_plugins() -> None:
    """So that tables, verdicts and requirements know the metrics of other packages' runners."""
    for name in RUNNERS:
        if not RUNNERS.reference(name).startswith("coldlap."):
            METRICS.update(RUNNERS[name].metrics)
