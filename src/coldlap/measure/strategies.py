"""Strategies: from the laps so far, which to take next. Pure."""

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random
from typing import NamedTuple, Self

from coldlap.core.answer import Side
from coldlap.core.comparison import Pair, StoppingRule
from coldlap.core.lap import Lap
from coldlap.core.pool import Pool, Sampling
from coldlap.core.requirement import Requirement
from coldlap.judge.figures import metrics_of
from coldlap.judge.ratios import is_decided, pairs_of
from coldlap.judge.requirements import check, count_to_settle

RERUNS = 2
"""How often a marked lap is run again."""
ENOUGH_PAIRS = 12
"""What a pool that must know the number beforehand gets, and what a default budget never cuts."""
MOST_PAIRS = 2000
_OVERTIME = 3
"""How many budgets a job may spend to be trusted at all, or to settle a requirement."""


class Batch(NamedTuple):
    rounds: Sequence[Sequence[int]]
    """Each lists the workloads, by index, whose laps are to be held against each other."""
    in_turns: bool = False
    """Whether the laps of a round should take turns, where the device and the runners can."""


Batches = Sequence[Sequence[Lap]]
Strategy = Callable[[Batches, float], Batch | None]
"""Takes the laps of each batch so far and the seconds that they took. None means stop."""


@dataclass(frozen=True)
class Fixed:
    """So many unmarked laps of one workload."""

    laps: int
    reruns: int = RERUNS

    def __call__(self, batches: Batches, spent_s: float) -> Batch | None:
        missing = self.laps - len(unmarked(batches))
        return Batch([[0]] * missing) if missing > 0 and len(batches) <= self.reruns else None


@dataclass(frozen=True)
class UntilPrecise:
    """The least number of laps, then one at a time until the interval is narrow enough."""

    sampling: Sampling
    requirements: Sequence[Requirement] = ()
    """While one of them is unsure, laps go on past the pool's limits."""

    def __call__(self, batches: Batches, spent_s: float) -> Batch | None:
        sampling, laps = self.sampling, unmarked(batches)
        if len(laps) < sampling.min_laps:
            # Some laps counted, so the trouble comes and goes, and more tries are worth their time.
            has_room = len(list(chain(*batches))) < sampling.max_laps
            goes_on = laps and has_room and spent_s < _OVERTIME * sampling.budget_s
            return Fixed(sampling.min_laps, len(batches) if goes_on else RERUNS)(batches, spent_s)
        if sampling.min_laps == sampling.max_laps or not unmarked(batches[-1 - RERUNS :]):
            return None
        return Batch([[0]]) if self._wants_more(laps, spent_s) else None

    def _wants_more(self, laps: Sequence[Lap], spent_s: float) -> bool:
        sampling, metrics = self.sampling, metrics_of(laps, self.sampling)
        if spent_s >= _OVERTIME * sampling.budget_s:
            return False
        for each in self.requirements:
            if check(each, metrics).outcome == "unsure":
                needed = count_to_settle(each, metrics[each.metric], len(laps)) or math.inf
                if len(laps) < sampling.max_laps or needed <= _OVERTIME * sampling.max_laps:
                    return True
        width = metrics["latency_ms"].half_width
        if width is None or width > sampling.trust_within:
            return len(laps) < sampling.max_laps
        in_limits = len(laps) < sampling.max_laps and spent_s < sampling.budget_s
        return in_limits and width > sampling.precision


@dataclass(frozen=True)
class Paired:
    """Two workloads in pairs, in random order within each, until there is a verdict."""

    rule: StoppingRule
    default_budget_s: float
    seed: str
    at_once: bool = False
    """Ask for the rule's fixed number of pairs in one batch."""

    def __call__(self, batches: Batches, spent_s: float) -> Batch | None:
        if self.at_once:
            pairs = range(self.rule.pairs or ENOUGH_PAIRS)
            return None if batches else Batch([shuffled([0, 1], self.seed, at) for at in pairs])
        if batches and self.is_over(pairs_of(chain(*batches)), spent_s):
            return None
        return Batch([shuffled([0, 1], self.seed, len(batches))], in_turns=True)

    def is_over(self, pairs: Sequence[Pair], spent_s: float) -> bool:
        """With a verdict, with a device that marks every pair, or before the budget is overrun."""
        rule, believed = self.rule, sum(not pair.marks for pair in pairs)
        if len(pairs) > RERUNS and all(pair.marks for pair in pairs[-1 - RERUNS :]):
            return True
        if believed >= (rule.pairs or MOST_PAIRS) or (not rule.pairs and is_decided(pairs, rule)):
            return True
        has_budget = rule.budget_s or (not rule.pairs and believed >= ENOUGH_PAIRS)
        after_next_s = spent_s + spent_s / len(pairs)
        return bool(has_budget) and after_next_s > (rule.budget_s or self.default_budget_s)


def default_budget_s(pool: Pool) -> float:
    return 30 if pool.abilities.this_machine else 1800


def seed_of(pool: Pool, sides: Sequence[Side]) -> str:
    """A job that is repeated after a crash finds its paid run only if the order is the same."""
    is_booked = pool.abilities.needs_one_batch
    return " ".join(side.workload.identity for side in sides) if is_booked else uuid.uuid4().hex


def unmarked(batches: Batches) -> list[Lap]:
    return [lap for lap in chain(*batches) if not lap.marks]


def shuffled(sides: Sequence[int], seed: str, round_number: int) -> list[int]:
    """The same for the same seed, so that a batch that was paid for is recognised later."""
    return Random(f"{seed} {round_number}").sample(sides, len(sides))


@dataclass(frozen=True)
class Rounds:
    """So many rounds in which no lap is marked, each with all sides in a random order."""

    count: int
    sides: int
    seed: str
    at_once: bool = False
    """Ask for all of them in one batch."""

    @classmethod
    def on(cls, pool: Pool, count: int, sides: int, seed: str = "") -> Self:
        return cls(count, sides, seed, pool.abilities.needs_one_batch)

    def __call__(self, batches: Batches, spent_s: float) -> Batch | None:
        sides = range(self.sides)
        if self.at_once:
            rounds = [shuffled(sides, self.seed, at) for at in range(self.count)]
            return None if batches else Batch(rounds)
        believed = len(believed_rounds(list(chain(*batches)), self.sides))
        if believed >= self.count or len(batches) - believed > RERUNS:
            return None
        return Batch([shuffled(sides, self.seed, len(batches))], in_turns=True)


def believed_rounds(laps: Sequence[Lap], sides: int) -> list[list[Lap]]:
    """Those with an unmarked lap of every side, each in the order of the sides."""
    latest = {(lap.round, lap.side): lap for lap in laps if not lap.marks}
    rounds = (
        [latest[at, side] for side in range(sides) if (at, side) in latest]
        for at in sorted({at for at, _ in latest})
    )
    return [each for each in rounds if len(each) == sides]
