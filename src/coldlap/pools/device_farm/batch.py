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
        keys = [
            digest(
                each.program.sha256, each.program.tokenizer_sha256, each.build.sha256, each.params
            )
            for each in workloads
        ]
        self.workloads = workloads
        self.key = digest(keys, pool.name, pool.clock_mode)
        self.round_laps = len(set(keys))
        """How many laps it takes to run each distinct workload once."""
        self.language = any(each.program.tokenizer for each in workloads)
        self._tries: Counter[int] = Counter()
        self._good: set[int] = set()

    @property
    def owed(self) -> dict[int, int]:
        """The tries that are left for each slot that has no good lap yet."""
        left = {slot: TRIES - self._tries[slot] for slot in range(len(self.workloads))}
        return {slot: tries for slot, tries in left.items() if tries and slot not in self._good}

    @property
    def answered(self) -> bool:
        """Whether every slot has a lap, if only a marked one."""
        return len(self._tries) == len(self.workloads)

    def count(self, lap: Lap) -> None:
        self._tries[lap.slot] += 1
        if not lap.marks:
            self._good.add(lap.slot)
