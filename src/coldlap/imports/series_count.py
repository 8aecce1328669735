"""Notices a history in which no two results share a series."""

from collections.abc import Iterable
from datetime import timedelta

from coldlap.imports.draft import Draft

_FEWEST, _ENOUGH = 3, 2000
_ONE_SITTING = timedelta(hours=1)
"""The rows of a sweep are each a series too, but they are measured together."""


class SeriesCount:
    def __init__(self, guessed: Iterable[str] = ()) -> None:
        self._guessed = list(guessed)
        self._drafts: list[Draft] = []

    def add(self, draft: Draft) -> None:
        if len(self._drafts) < _ENOUGH:
            self._drafts.append(draft)

    def are_all_apart(self) -> bool:
        times = {draft.at for draft in self._drafts if draft.at}
        commits = {draft.about.get("commit") for draft in self._drafts}
        is_history = len(commits) >= _FEWEST or (
            len(times) >= _FEWEST and max(times) - min(times) > _ONE_SITTING
        )
        return is_history and self._series(without=()) > 0.9 * len(self._drafts)

    def culprit(self) -> str | None:
        """The guessed parameter that keeps the rows apart, if they are."""
        if not self.are_all_apart() or self._series(self._guessed) > 0.9 * len(self._drafts):
            return None
        return max(self._guessed, key=lambda name: len({d.params.get(name) for d in self._drafts}))

    def _series(self, without: Iterable[str]) -> int:
        return len(
            {
                (
                    *map(draft.about.get, ("model", "config")),
                    draft.about.get("pool") or draft.about.get("device"),
                    frozenset(each for each in draft.params.items() if each[0] not in without),
                )
                for draft in self._drafts
            }
        )
