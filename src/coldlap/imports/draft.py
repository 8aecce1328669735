"""What any form of file says about one job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from coldlap.core.base import Params
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate

IMPORTED = "imported"
"""The runtime of every imported result, which keeps history apart from coldlap's own series."""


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
