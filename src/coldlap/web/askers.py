"""Who asked for each run, which only Prefect knows, and which never changes."""

import math
import time
from collections.abc import Collection

from coldlap.core.errors import ColdlapError
from coldlap.orchestrate.runs import list_runs
from coldlap.store.home import Home

_RETRY_S = 60


class Askers:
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
