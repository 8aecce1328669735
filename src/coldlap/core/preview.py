"""What `--dry-run` tells."""

from coldlap.core.base import Params, Record
from coldlap.core.program import Weights


class PlannedJob(Record):
    model: str
    config: str
    weights: Weights
    pool: str
    runtime: str
    params: Params
    cached: bool
    skip: str | None
    expected_s: float | None
    """From its series' latest results: the wait for a cool device, and the laps."""


class Preview(Record):
    jobs: tuple[PlannedJob, ...]
    notes: tuple[str, ...]
    """What is not set up, what it would cost, and whether the schedules fit these pools."""
