"""A choice: which of a model's configs and parameters to ship."""

from datetime import datetime

from pydantic import Field

from coldlap.core.base import Params, Record, Spec
from coldlap.core.comparison import Ratio
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.core.pool import ClockMode, Device
from coldlap.core.program import Program, Quality
from coldlap.core.requirement import Check
from coldlap.core.runtime import Build


class Aim(Spec):
    """What a choice is to be best at, and what it may spend to find out."""

    metric: str | None = None
    """None is latency, or a language model's decode rate."""
    margin: float = Field(0.02, gt=0, lt=1)
    budget_s: float | None = Field(None, gt=0)


class Candidate(Record):
    name: str
    """What tells it from the others. It is the same on every pool."""
    model: str
    config: str
    params: Params
    pool: str
    program: Program | None = None
    metrics: dict[str, Estimate] = {}
    quality: Quality | None = None
    laps: int = 0
    """How many laps it ran in all."""
    finalist: bool = False
    """If so, its figures come from fresh laps, which had no part in picking it."""
    frontier: bool = False
    """Whether no other candidate is both faster and of higher quality."""
    requirements: tuple[Check, ...] = ()
    ruled_out: str | None = None
    """Why it cannot be chosen. None for one that qualifies, even if it lost."""
    failed: bool = False
    """Whether that is because it did not export or run."""


class PoolChoice(Record):
    """The answer for one pool."""

    pool: str
    best: Candidate | None = None
    answer: str = ""
    runner_up: str | None = None
    lead: Ratio | None = None
    """The runner-up over the best."""
    closest: str | None = None
    """Where none qualifies, the one that missed by the least."""
    device: Device | None = None
    clocks: ClockMode = "free"
    build: Build | None = None
    runner: str | None = None
    laps: tuple[Lap, ...] = ()


class Choice(Record):
    id: str
    model: str
    metric: str
    speed: str
    """The metric that the candidates raced on, which is `metric` unless that needs no laps."""
    margin: float
    require: tuple[str, ...]
    best: Candidate | None
    """With several pools, the best for all of them, with its figures on the first."""
    answer: str
    candidates: tuple[Candidate, ...]
    pools: tuple[PoolChoice, ...]
    ended_at: datetime

    def candidates_on(self, pool: str) -> list[Candidate]:
        return [each for each in self.candidates if each.pool == pool]

    @property
    def simulated(self) -> bool:
        return any(each.device and each.device.simulated for each in self.pools)
