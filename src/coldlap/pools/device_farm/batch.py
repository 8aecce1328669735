"""Which laps of a batch are still owed. Pure."""

from collections import Counter
from collections.abc import Sequence

from coldlap.core.base import digest
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.pool import Pool

TRIES = 3
"""A marked lap is run again, twice at most."""


class Batch:
    def __init__(self, workloads: Sequence[Workload], pool: Pool) -> None:
        self.workloads = workloads
        self.key = digest(list(map(_key, workloads)), pool.name, pool.clock_mode)
        self.round_laps = _round_laps(workloads)
        self.language = any(each.program.tokenizer for each in workloads)
        self._tries: Counter[int] = Counter()
        self._good: set[int] = set()

    @property
    def owed(self) -> dict[int, int]:
        """The slots that another run should take, with the tries that each has left.

        Another run may land on another phone, so a marked lap of a pair is not run again there.
        """
        slots = filter(self.wants, range(len(self.workloads)))
        alone = self.round_laps == 1
        return {slot: TRIES - self._tries[slot] for slot in slots if alone or not self._tries[slot]}

    def wants(self, slot: int) -> bool:
        return slot not in self._good and self._tries[slot] < TRIES

    def whole_rounds(self, finished: set[int]) -> set[int]:
        """Those of a run's finished slots whose partners it finished too."""
        slots, size = range(len(self.workloads)), self.round_laps
        rounds = (set(slots[first : first + size]) for first in slots[::size])
        return {slot for each in rounds if each <= finished for slot in each}

    @property
    def answered(self) -> bool:
        """Whether every slot has a lap, if only a marked one."""
        return len(self._tries) == len(self.workloads)

    def count(self, lap: Lap) -> None:
        self._tries[lap.slot] += 1
        if not lap.marks:
            self._good.add(lap.slot)


def _key(workload: Workload) -> str:
    """All that decides what a lap measures, and nothing about where this machine keeps it."""
    program, inputs = workload.program, workload.inputs
    return digest(
        (program.sha256, program.tokenizer_sha256, program.companions, workload.build.sha256),
        (workload.runner, workload.params, workload.method, inputs and inputs.sha256),
        (workload.least_iterations, workload.outputs, workload.profile),
    )


def _round_laps(workloads: Sequence[Workload]) -> int:
    """How many laps in a row are held against each other: 2 in a comparison, 1 in a plain job."""
    # By identity, because the two sides of a comparison may be equal.
    sides = list(map(id, workloads))
    size = len(set(sides))
    in_rounds = all(len(set(sides[at : at + size])) == size for at in range(0, len(sides), size))
    return size if in_rounds else 1
