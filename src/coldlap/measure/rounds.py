"""The strategy of a profile: a fixed number of rounds, each with one lap of every workload."""

from dataclasses import dataclass
from itertools import chain

from coldlap.core.lap import Lap
from coldlap.measure.strategies import RERUNS, Batch, Batches, shuffled


@dataclass(frozen=True)
class Rounds:
    count: int
    sides: int
    seed: str
    at_once: bool = False
    """Ask for all of them in one batch."""

    def __call__(self, batches: Batches, spent_s: float) -> Batch | None:
        sides = range(self.sides)
        if self.at_once:
            rounds = [shuffled(sides, self.seed, at) for at in range(self.count)]
            return None if batches else Batch(rounds)
        believed = len(believed_rounds(list(chain(*batches)), self.sides))
        if believed >= self.count or len(batches) - believed > RERUNS:
            return None
        return Batch([shuffled(sides, self.seed, len(batches))], in_turns=True)


def believed_rounds(laps: list[Lap], sides: int) -> list[list[Lap]]:
    """Those with an unmarked lap of every side, each in the order of the sides."""
    latest = {(lap.round, lap.side): lap for lap in laps if not lap.marks}
    rounds = (
        [latest[at, side] for side in range(sides) if (at, side) in latest]
        for at in sorted({at for at, _ in latest})
    )
    return [each for each in rounds if len(each) == sides]
