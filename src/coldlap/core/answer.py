"""What a job measured, and the answer that an experiment makes of it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from typing import ClassVar, Self

from pydantic import Field

from coldlap.core.base import Record
from coldlap.core.inputs import OutputCheck
from coldlap.core.job import Workload
from coldlap.core.lap import Lap, set_aside
from coldlap.core.pool import Device


class Side(Record):
    """One of the workloads of a job, with the name that an answer gives it."""

    label: str
    workload: Workload

    def needing(self, iterations: int) -> Self:
        """The same side, with at least so many timed iterations in each lap."""
        return self.but(workload=self.workload.but(least_iterations=iterations))


class Measured(Record):
    """The laps of one job, which all ran on one device under one lease."""

    id: str
    key: str
    """A hash of all that decides what its laps measure."""
    pool: str
    sides: tuple[Side, ...]
    """A lap's `side` is an index into these."""
    device: Device
    laps: tuple[Lap, ...] = ()
    earlier_laps: tuple[Lap, ...] = ()
    """Those of tries that failed or were stopped. Each is marked so."""
    first_lap: int = 0
    """How many of the job's stored laps came before `laps`."""
    batch_sizes: tuple[int, ...] = ()
    outputs: dict[int, OutputCheck] = {}
    """What checking the outputs of each side found."""
    in_one_batch: bool = False
    """Whether the pool had to know all the laps beforehand."""
    could_not_take_turns: bool = False
    spent_s: float = 0
    """From the first lap on."""
    held_s: float | None = None
    waited_s: float | None = None
    is_finished: bool = False

    @property
    def batches(self) -> list[Sequence[Lap]]:
        ends = pairwise(accumulate(self.batch_sizes, initial=0))
        return [self.laps[start:end] for start, end in ends]

    @property
    def all_laps(self) -> tuple[Lap, ...]:
        return (*self.earlier_laps, *self.laps)

    def with_laps(self, stored: Sequence[Lap]) -> Self:
        """Takes all the job's stored laps, and sets those of other tries aside."""
        start, end = self.first_lap, self.first_lap + sum(self.batch_sizes)
        laps, others = stored[start:end], (*stored[:start], *stored[end:])
        # A paid run that is attached to again yields its earlier laps a second time.
        again = {lap.samples_ms for lap in laps if self.in_one_batch}
        others = tuple(lap for lap in others if lap.samples_ms not in again)
        return self.but(laps=laps, earlier_laps=set_aside(others, "an earlier try"))


class Answer(Record):
    """What a run of an experiment found. All of it is printed by `--json`."""

    experiment: ClassVar[str]
    """The name of the experiment's entry point."""

    id: str = ""
    """That of its run."""
    ended_at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def title(self) -> str:
        """A line for lists of answers."""
        return self.experiment

    @property
    def commit(self) -> str | None:
        """The commit that is on trial, by which a report finds it."""
        return None
