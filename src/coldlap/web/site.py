"""What every page works from: the store, the lab as it stands now, and what is slow to ask."""

import json
import logging
import math
import sys
import threading
import time
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Request

from coldlap.core.change import Change
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.result import Result, Series
from coldlap.experiments.base import experiment_named
from coldlap.experiments.frame import AnyExperiment
from coldlap.lab.lab import FOLDERS, Lab
from coldlap.orchestrate.environment import running_up
from coldlap.orchestrate.runs import list_runs
from coldlap.plugins import EXPERIMENTS
from coldlap.pools.base import DeviceState
from coldlap.pools.kinds import driver_for
from coldlap.pools.overview import overview
from coldlap.store.answers import find_answer, titles
from coldlap.store.changes import find_changes, list_changes
from coldlap.store.home import Home
from coldlap.store.results import count_results, find_result, results_by_id
from coldlap.store.series import find_series
from coldlap.system.child import run_command
from coldlap.web.asked import found

_RETRY_S = 60
_POLL_EVERY_S = 10
MOST_RESULTS_WHILE_WAITING = 20_000
_SEARCH_TIMEOUT_S = 3600


class Askers:
    """Remembers who asked for each run, which only Prefect knows, and which never changes."""

    def __init__(self, home: Home) -> None:
        self._home, self._failed_at = home, -math.inf
        self._known: dict[str, str | None] = {}

    def of(self, runs: Collection[str]) -> dict[str, str | None]:
        """None for a run that Prefect does not have. A run is left out while Prefect is silent."""
        known = {run: self._known[run] for run in runs if run in self._known}
        new = [run for run in runs if run not in known]
        if new and time.monotonic() - self._failed_at > _RETRY_S:
            try:
                states = list_runs(self._home, len(new), ids=new)
                known |= dict.fromkeys(new) | {state.id: state.asked_by for state in states}
            except ColdlapError:
                self._failed_at = time.monotonic()
        self._known = known
        return known


class DevicePoller:
    """Asks this machine's pools about their devices, in the background and while someone looks."""

    def __init__(self, home: Home) -> None:
        self._home, self._busy, self._ended = home, threading.Lock(), -math.inf
        self.seen_at = 0.0
        self.devices: list[DeviceState] = []
        self.problems: dict[str, str] = {}

    def refresh(self, lab: Lab) -> None:
        """Returns at once. A phone that does not answer must not hold up a page."""
        if time.monotonic() - self._ended > _POLL_EVERY_S and self._busy.acquire(blocking=False):
            threading.Thread(target=self._poll, args=(lab,), daemon=True).start()

    def _poll(self, lab: Lab) -> None:
        try:
            drivers = [driver_for(lab.pool(name), self._home) for name in self._pools_here(lab)]
            found = overview(self._home, drivers, account=False)
            broken = {"The lab": " ".join(lab.problems)} if lab.problems else {}
            self.seen_at, self.devices = time.time(), found.devices
            self.problems = found.problems | broken
        except ColdlapError as error:
            self.problems = {"The lab": str(error)}
        finally:
            self._ended = time.monotonic()
            self._busy.release()

    def _pools_here(self, lab: Lab) -> list[str]:
        """In a shared store, adb would report the phones of another machine's pool as gone."""
        if self._home.db.is_sqlite:
            return list(lab.pools)
        return list(up.pools) if (up := running_up(self._home)) else []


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
    """Lists what `coldlap changes` does, without making a page wait for a long search."""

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
            output = run_command(command, _SEARCH_TIMEOUT_S, env=env).output
            found = json.loads(output.strip().rpartition("\n")[2])["changes"]
            self._last, self._problem = _Search(store, [Change(**each) for each in found]), None
        except (OSError, ValueError, KeyError):
            self._problem = "The search for new changes failed. `coldlap changes` says why."
            time.sleep(_RETRY_S)
        finally:
            self._busy.release()


class Site:
    def __init__(self, home: Home, lab: Lab) -> None:
        self.home, self.db, self.poller = home, home.db, DevicePoller(home)
        self._lab, self._read_as = lab, _state_of(lab)
        self._search, self.askers = ChangeSearch(home), Askers(home)

    @property
    def lab(self) -> Lab:
        if (state := _state_of(self._lab)) != self._read_as:
            self._lab, self._read_as = Lab(self._lab.root), state
        return self._lab

    def series(self, series_id: str) -> Series:
        return found(find_series(self.db, [series_id]).get(series_id), "series", series_id)

    def result(self, result_id: str) -> Result:
        return found(find_result(self.db, result_id), "result", result_id)

    def changes(self, *, search: bool = True) -> Listed:
        return self._search.listed(self._lab, search=search)

    def change(self, change_id: str) -> Change:
        every = (
            change for search in (False, True) for change in self.changes(search=search).changes
        )
        return found(
            next((each for each in every if each.id == change_id), None), "change", change_id
        )

    def firsts(self, changes: Iterable[Change]) -> dict[str, Result]:
        """The result with which each change began, by its id."""
        return results_by_id(self.db, (change.result for change in changes))

    def answer(self, answer_id: str, only: str | None = None) -> tuple[AnyExperiment, Any]:
        """A stored answer with its experiment, which must be `only` if that is given."""
        listed = titles(self.db, ids=[answer_id], experiments=[only] if only else None)
        experiment = experiment_named(
            found(next(iter(listed), None), "answer", answer_id).experiment
        )
        return experiment, find_answer(self.db, experiment.answer, answer_id)

    @cached_property
    def experiments(self) -> dict[str, AnyExperiment]:
        """Those that load, with the plain run first. A broken plugin must take no page with it."""
        loaded = {}
        for name in dict.fromkeys(["benchmark", *EXPERIMENTS]):
            try:
                loaded[name] = experiment_named(name)
            except InputError as error:
                logging.getLogger(__name__).warning("%s", error)
        return loaded


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


Here = Annotated[Site, Depends(site_of)]


def _state_of(lab: Lab) -> dict[str, int]:
    files = (file for folder in FOLDERS for file in lab.folder(folder).glob("*.y*ml"))
    return {str(file): file.lstat().st_mtime_ns for file in files}
