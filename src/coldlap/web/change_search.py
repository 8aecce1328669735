"""The changes that `coldlap changes` lists, without making a page wait for a long search."""

import json
import sys
import threading
import time
from typing import NamedTuple

from coldlap.core.change import Change
from coldlap.lab.lab import Lab
from coldlap.store.changes import find_changes, list_changes
from coldlap.store.home import Home
from coldlap.store.results import count_results
from coldlap.system.child import run_command

MOST_RESULTS_WHILE_WAITING = 20_000
_TIMEOUT_S = 3600
_PAUSE_S = 60


class Listed(NamedTuple):
    changes: list[Change]
    """Oldest first."""
    complete: bool
    """False while results have arrived that no search has covered."""
    problem: str | None = None


class _Search(NamedTuple):
    store: tuple[int, frozenset[str]] | None
    """The number of results and the ids of the judged changes when it began."""
    changes: list[Change]


class ChangeSearch:
    def __init__(self, home: Home) -> None:
        self._home, self._busy = home, threading.Lock()
        self._last = _Search(None, [])
        self._problem: str | None = None

    def listed(self, lab: Lab, *, search: bool = True) -> Listed:
        """Judged changes are always current. Without `search`, the others may not be."""
        judged = list_changes(self._home.db)
        ids = frozenset(change.id for change in judged)
        store = count_results(self._home.db), ids
        if search and store != self._last.store:
            if store[0] <= MOST_RESULTS_WHILE_WAITING:
                self._last = _Search(store, find_changes(self._home))
            elif self._busy.acquire(blocking=False):
                threading.Thread(target=self._search, args=(lab, store), daemon=True).start()
        last = self._last
        found = judged + [change for change in last.changes if change.id not in ids]
        found.sort(key=lambda change: (change.at, change.title))
        return Listed(found, last.store == store, self._problem)

    def _search(self, lab: Lab, store: tuple[int, frozenset[str]]) -> None:
        """In a process of its own, because a thread of this one would slow every page."""
        command = ["nice", sys.executable, "-P", "-m", "coldlap", "changes", "--all", "--json"]
        env = {"COLDLAP_HOME": str(self._home.path), "COLDLAP_LAB": str(lab.root)}
        try:
            output = run_command(command, _TIMEOUT_S, env=env).output
            found = json.loads(output.strip().rpartition("\n")[2])["changes"]
            self._last, self._problem = _Search(store, [Change(**each) for each in found]), None
        except (OSError, ValueError, KeyError):
            self._problem = "The search for new changes failed. `coldlap changes` says why."
            time.sleep(_PAUSE_S)
        finally:
            self._busy.release()
