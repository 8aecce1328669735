"""The strategy of `choose`: rounds of all candidates, from which clear losers are dropped. Pure.

The last two then run fresh rounds. Their figures come from those alone, since the laps that picked
a winner are the ones in which it was lucky.
"""

import math
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist, fmean, median
from typing import NamedTuple

from coldlap.core.comparison import higher_is_better
from coldlap.core.lap import Lap
from coldlap.core.requirement import Check, Requirement
from coldlap.judge.figures import metrics_of
from coldlap.judge.requirements import check
from coldlap.measure.strategies import RERUNS, Batch, Batches, shuffled

FIRST_ROUNDS = 3
FINAL_ROUNDS = 9
_WRONG_DROP = 0.05
"""The chance of dropping the best at one look, which all its rivals share."""

Scores = list[dict[int, float]]
"""For each round, the logarithm of each candidate's figure, turned so that less is better."""


class Final(NamedTuple):
    ranking: list[int]
    """The candidates that meet the requirements, best first."""
    laps: list[Lap]
    """The fresh ones."""


@dataclass(frozen=True)
class Race:
    ranks: Sequence[int]
    """For each candidate. One of a lower rank wins whatever its laps say, if it qualifies."""
    metric: str
    margin: float
    requirements: Sequence[Sequence[Requirement]]
    """Those of each candidate that only laps can judge."""
    most_rounds: int
    budget_s: float
    seed: str
    at_once: bool = False
    """Ask for all rounds in one batch, in which nobody can be dropped."""

    def __call__(self, batches: Batches, spent_s: float) -> Batch | None:
        reached = self.replay(batches)
        return reached if isinstance(reached, Batch) else None

    def replay(self, batches: Batches) -> Batch | Final:
        """Where the race stands after these batches."""
        steps = self.steps()
        try:
            batch = next(steps)
            for laps in batches:
                batch = steps.send(laps)
        except StopIteration as end:
            final: Final = end.value
            return final
        return batch

    def steps(self) -> Generator[Batch, Sequence[Lap], Final]:
        """Yields each batch, and is sent its laps."""
        entered, laps = list(range(len(self.ranks))), list[Lap]()
        if self.at_once:
            rounds = range(FIRST_ROUNDS + FINAL_ROUNDS)
            laps += yield Batch([shuffled(entered, self.seed, at) for at in rounds])
            fresh = [lap for lap in laps if lap.round >= FIRST_ROUNDS]
            ranking = self._ranked([lap for lap in laps if lap.round < FIRST_ROUNDS], entered)
            return Final([side for side in ranking if self._holds(fresh, side)], fresh)
        fresh = []
        while entered:
            ranking = yield from self._heats(entered, laps)
            if not ranking:
                break
            fresh = [lap for lap in fresh if lap.side not in ranking[:2]]
            fresh += yield from self._final(ranking[:2], laps)
            if self._holds(fresh, ranking[0]):
                return Final(ranking, fresh)
            # The leader failed a requirement after all, so those that it beat are back in.
            entered.remove(ranking[0])
        return Final([], fresh)

    def _heats(
        self, entered: list[int], laps: list[Lap]
    ) -> Generator[Batch, Sequence[Lap], list[int]]:
        """Adds to `laps` until one candidate is left. Gives all that qualify, best first."""
        left, start = entered, len(laps)
        for number in range(1, self.most_rounds + 1):
            laps += yield self._round(left, laps)
            recent = laps[-2 * FIRST_ROUNDS * len(left) :]
            if number > RERUNS and {*left} - {lap.side for lap in recent if not lap.marks}:
                break
            if number >= FIRST_ROUNDS:
                left = self._survivors(laps, left, settled=number >= FINAL_ROUNDS)
                spent_s = (laps[-1].started_at - laps[start].started_at).total_seconds()
                if len(left) <= 1 or spent_s > self.budget_s:
                    break
        ranking = self._ranked(laps, left) + self._ranked(laps, set(entered) - set(left))
        return [side for side in ranking if self._holds(laps, side)]

    def _final(
        self, sides: list[int], laps: list[Lap]
    ) -> Generator[Batch, Sequence[Lap], list[Lap]]:
        start = len(laps)
        for number in range(1, self.most_rounds + 1):
            laps += yield self._round(sides, laps)
            checks = self._checks(laps[start:], sides[0])
            believed = len([each for each in self._scores(laps[start:]) if len(each) == len(sides)])
            if believed >= FINAL_ROUNDS and all(each.outcome != "unsure" for each in checks):
                break
            if number > RERUNS and 2 * believed < number:
                break
        return laps[start:]

    def _round(self, sides: list[int], laps: Sequence[Lap]) -> Batch:
        # Laps in turns share the caches. That is fair for a ranking, but not against a limit.
        in_turns = len(sides) > 1 and not any(self.requirements)
        return Batch([shuffled(sides, self.seed, len(laps))], in_turns)

    def _survivors(self, laps: Sequence[Lap], left: list[int], *, settled: bool) -> list[int]:
        """Only a candidate that meets the requirements can put another out."""
        checks = {side: self._checks(laps, side) for side in left}
        left = [s for s in left if not any(c.outcome == "broken" and c.estimate for c in checks[s])]
        sure = [
            s for s in left if all(c.holds if settled else c.outcome == "met" for c in checks[s])
        ]
        if not (ranked := self._ranked(laps, sure)):
            return left
        scores, leader = self._scores(laps), ranked[0]
        reach = _noise(scores) * NormalDist().inv_cdf(1 - _WRONG_DROP / max(len(self.ranks) - 1, 1))

        def has_lost(side: int) -> bool:
            if self.ranks[side] != self.ranks[leader]:
                return self.ranks[side] > self.ranks[leader]
            gaps = [each[side] - each[leader] for each in scores if {side, leader} <= each.keys()]
            if len(gaps) < FIRST_ROUNDS or median(gaps) < 0:
                return False
            # It is out once it cannot be ahead by more than the margin.
            return median(gaps) + self.margin > reach / math.sqrt(len(gaps))

        return [side for side in left if side == leader or not has_lost(side)]

    def _ranked(self, laps: Sequence[Lap], sides: Collection[int]) -> list[int]:
        """By their distance from the candidate with the most laps, round by round."""
        scores = self._scores(laps)
        counts = {side: sum(side in each for each in scores) for side in range(len(self.ranks))}
        base = max(counts, key=counts.__getitem__)

        def place(side: int) -> tuple[int, float]:
            gaps = [each[side] - each[base] for each in scores if {side, base} <= each.keys()]
            return self.ranks[side], median(gaps or [math.inf])

        return sorted((side for side in sides if counts[side]), key=place)

    def _scores(self, laps: Sequence[Lap]) -> Scores:
        sign, rounds = -1 if higher_is_better(self.metric) else 1, dict[int, dict[int, float]]()
        for lap in laps:
            if not lap.marks and (value := lap.figures.get(self.metric, 0)) > 0:
                rounds.setdefault(lap.round, {})[lap.side] = sign * math.log(value)
        return list(rounds.values())

    def _checks(self, laps: Sequence[Lap], side: int) -> list[Check]:
        own = [lap for lap in laps if lap.side == side and not lap.marks]
        metrics = metrics_of(own) if self.requirements[side] else {}
        return [check(requirement, metrics, len(own)) for requirement in self.requirements[side]]

    def _holds(self, laps: Sequence[Lap], side: int) -> bool:
        return all(each.holds for each in self._checks(laps, side))


def _noise(scores: Scores) -> float:
    """The standard error of the median of one gap between two candidates, from all of them.

    It comes from how gaps change between rounds, which neither drift nor a candidate's level moves.
    """
    changes = [
        abs((now[a] - now[b]) - (before[a] - before[b]))
        for before, now in pairwise(scores)
        for a, b in pairwise(sorted(before.keys() & now.keys()))
    ]
    if not changes:
        return math.inf
    deviation = fmean(changes) * math.sqrt(math.pi) / 2
    # A median is less sure than a mean, and a spread from few changes may be far too small.
    return deviation * math.sqrt(math.pi / 2) * (1 + 4 / len(changes))
