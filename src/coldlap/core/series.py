"""A series: results over time that may be drawn on one line."""

from coldlap.core.base import Params, Record, describe
from coldlap.core.metric import Estimate
from coldlap.core.result import Status


class Series(Record):
    id: str
    model: str
    config: str
    weights: str
    pool: str
    clocks: str
    runtime: str
    params: Params
    simulated: bool
    last_at: float
    last_result: str
    last_trusted_at: float | None
    last_trusted_result: str | None

    @property
    def title(self) -> str:
        what = f"{self.model} {self.config} {describe(self.params)}".strip()
        return f"{what} on {self.pool}"


class Point(Record):
    """As much of a result as a trend needs."""

    id: str
    ended_at: float
    status: Status
    trusted: bool
    device: str | None
    commit: str | None
    program_sha256: str | None
    build_sha256: str | None
    metrics: dict[str, Estimate]


class Silence(Record):
    """A series that a schedule should feed, and that has had no trusted result for too long."""

    series: str
    title: str
    deployment: str
    every_s: float
    silent_s: float
    reported: bool
