"""What a file says about one job, before it becomes a result."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from coldlap.core.base import Params
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.imports.names import FAILURE, LOAD_STATUS

IMPORTED = "imported"
"""The runtime of every imported result, which keeps history apart from coldlap's own series."""
SAMPLED_DRAFTS = 2000
"""How many drafts are enough for `are_all_apart`."""
_ONE_SITTING = timedelta(hours=1)
"""The rows of a sweep are each a series too, but they are measured together."""


@dataclass
class Draft:
    about: dict[str, str] = field(default_factory=dict)
    """Any of model, config, pool, device, unit, os, commit, branch, repo, job and run."""
    metrics: dict[str, float | Estimate] = field(default_factory=dict)
    """Each name states its unit and direction, as `cpu_time_ms` and `items_per_s` do."""
    at: datetime | None = None
    """Without one, the time at which the file was saved."""
    params: Params = field(default_factory=dict)
    samples_ms: Sequence[float] = ()
    """The timed iterations of one process. They give no interval."""
    laps: tuple[Lap, ...] = ()
    """In place of samples, where the tool started several processes."""
    failure: str | None = None
    doubt: str | None = None
    """Why its figures cannot be trusted."""
    notes: tuple[str, ...] = ()
    line: int | None = None
    counts: Params = field(default_factory=dict)
    """Such as a trial's number. They are not stored, but tell it from an otherwise equal draft."""
    exact: dict[str, Any] = field(default_factory=dict)
    """Fields of the result, for a file that coldlap wrote itself."""
    unweighted: "Draft | None" = None
    """Its figures and laps before they were weighed. These, being the file's own, give its id."""

    @property
    def figures(self) -> dict[str, float]:
        return {k: v.median if isinstance(v, Estimate) else v for k, v in self.metrics.items()}


def failure_in(figures: dict[str, float]) -> str | None:
    """The failure that a record's figures stand for, if any."""
    if FAILURE in figures:
        return f"The job was marked with {FAILURE}."
    if status := figures.get(LOAD_STATUS):
        return f"The model did not load: {LOAD_STATUS} is {status:g}."
    return None


def are_all_apart(drafts: Sequence[Draft], ignoring: Collection[str] = ()) -> bool:
    """Whether this is a history in which nearly every draft is a series of its own."""
    times = {draft.at for draft in drafts if draft.at}
    commits = {draft.about.get("commit") for draft in drafts}
    is_history = len(commits) >= 3 or (len(times) >= 3 and max(times) - min(times) > _ONE_SITTING)
    series = {
        (
            *map(draft.about.get, ("model", "config")),
            draft.about.get("pool") or draft.about.get("device"),
            frozenset(each for each in draft.params.items() if each[0] not in ignoring),
        )
        for draft in drafts
    }
    return is_history and len(series) > 0.9 * len(drafts)
