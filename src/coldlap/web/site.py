"""What every page works from: the store, the lab as its files stand now, and the farm."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import Depends, Request

from coldlap.core.change import Change
from coldlap.core.comparison import Comparison
from coldlap.core.result import Result, Series
from coldlap.experiments.profile.answer import Profile
from coldlap.lab.lab import FOLDERS, Lab
from coldlap.store.changes import find_comparison
from coldlap.store.home import Home
from coldlap.store.profiles import find_profile
from coldlap.store.results import find_result, results_by_id
from coldlap.store.series import find_series
from coldlap.web.asked import found
from coldlap.web.askers import Askers
from coldlap.web.change_search import ChangeSearch, Listed
from coldlap.web.unit_poller import UnitPoller


class Site:
    def __init__(self, home: Home, lab: Lab) -> None:
        self.home, self.db, self.poller = home, home.db, UnitPoller(home)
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

    def profile(self, profile_id: str) -> Profile:
        return found(find_profile(self.db, profile_id), "profile", profile_id)

    def comparison(self, comparison_id: str) -> Comparison:
        return found(find_comparison(self.db, comparison_id), "comparison", comparison_id)


def _state_of(lab: Lab) -> dict[str, int]:
    files = (file for folder in FOLDERS for file in lab.folder(folder).glob("*.y*ml"))
    return {str(file): file.lstat().st_mtime_ns for file in files}


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


Here = Annotated[Site, Depends(site_of)]
