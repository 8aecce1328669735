"""Finds the first of an ordered list of candidates that differs from the oldest."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from coldlap.core.base import Record
from coldlap.core.comparison import Comparison, Ratio, Side, StoppingRule, Verdict
from coldlap.core.errors import InputError, ProgramError
from coldlap.core.pool import Pool
from coldlap.judge.search import Answer, narrow
from coldlap.steps.paired import compare_sides, default_budget_s
from coldlap.store.home import Home

log = logging.getLogger(__name__)

HARDER = 3


class Candidate(NamedTuple):
    name: str
    side: Callable[[], Side]
    """Builds it, which is put off until it is needed."""


class Step(Record):
    candidate: str
    ratio: Ratio | None = None
    """Against the oldest candidate."""
    comparison: str | None = None
    simulated: bool = False
    skipped: str | None = None
    """Why it could not be built or run."""


class Bisection(Record):
    verdict: Verdict
    """Of the newest candidate against the oldest."""
    last_good: str | None = None
    first_slow: str | None = None
    """The first that is known to have the change."""
    undecided: tuple[str, ...] = ()
    """Those that gave no answer, and with any of which the change may have come."""
    steps: tuple[Step, ...]

    @property
    def in_words(self) -> str:
        if not self.first_slow:
            finding = "the same" if self.verdict == "same" else self.verdict
            advice = " Raise --budget or --margin." if self.verdict == "unsure" else ""
            if self.undecided:
                return (
                    f"No slow one was found, but {', '.join(self.undecided)} could not be measured "
                    f"and may hide one. The verdict on the rest is {finding}.{advice}"
                )
            return f"Nothing to bisect: the verdict on the two ends is {finding}.{advice}"
        others = f", or one of {', '.join(self.undecided)} before it" if self.undecided else ""
        return f"The first {self.verdict} one is {self.first_slow}{others}."


class Bisector:
    def __init__(
        self, home: Home, pool: Pool, rule: StoppingRule, *, scheduled: bool = False
    ) -> None:
        self._home, self._pool, self._rule = home, pool, rule
        self._scheduled = scheduled
        self._steps: list[Step] = []

    def first_slow(self, candidates: Sequence[Candidate]) -> Bisection:
        """Measures the two ends first. An end that does not build gives way to its neighbour."""
        left, whole = list(candidates), None
        while len(left) > 1 and not (whole := self._against(left[0], left[-1], self._rule)):
            del left[0 if self._steps[-1].candidate == left[0].name else -1]
        if not whole:
            causes = "".join(f" {s.candidate}: {s.skipped}" for s in self._steps)
            raise ProgramError(f"Fewer than two of the candidates build and run.{causes}")
        if whole.verdict == "unsure":
            whole = self._against(left[0], left[-1], self._harder(self._rule)) or whole
        if whole.verdict != "slower":
            lost = tuple(each.name for each in candidates if each not in left)
            return Bisection(verdict=whole.verdict, undecided=lost, steps=tuple(self._steps))
        return self.within(left, whole.headline)

    def within(self, candidates: Sequence[Candidate], whole: Ratio) -> Bisection:
        """Given how the two ends differ."""
        # A step need only tell none of the change from a good part of it, which takes few pairs.
        margin = max(self._rule.margin, min(abs(whole.ratio - 1) / 3, 0.5))
        rule = self._rule.but(margin=margin, metric=whole.metric)

        def ask(at: int, harder: bool) -> Answer:
            found = self._against(
                candidates[0], candidates[at], self._harder(rule) if harder else rule
            )
            if not found or found.verdict == "unsure":
                return "unsure" if found else "skipped"
            return "changed" if found.verdict == whole.verdict else "unchanged"

        low, high = narrow(len(candidates), ask)
        names = [candidate.name for candidate in candidates]
        return Bisection(
            verdict=whole.verdict,
            last_good=names[low],
            first_slow=names[high],
            undecided=tuple(names[low + 1 : high]),
            steps=tuple(self._steps),
        )

    def _harder(self, rule: StoppingRule) -> StoppingRule:
        if rule.pairs:
            return rule.but(pairs=HARDER * rule.pairs)
        return rule.but(budget_s=HARDER * (rule.budget_s or default_budget_s(self._pool)))

    def _against(
        self, oldest: Candidate, other: Candidate, rule: StoppingRule
    ) -> Comparison | None:
        """None if one of the two does not build or run, which the last step then names."""
        sides: list[Side] = []
        try:
            sides.extend(each.side() for each in (oldest, other))
            a, b = sides
            found = compare_sides(
                self._home, self._pool, a, b, rule, purpose="bisect", scheduled=self._scheduled
            )
        except (ProgramError, InputError) as error:
            if isinstance(error, InputError) and len(sides) == 2:
                raise
            side = error.slot if isinstance(error, ProgramError) and sides[1:] else len(sides)
            name = (oldest, other)[side or 0].name
            log.warning("Skipping %s: %s", name, error)
            self._steps.append(Step(candidate=name, skipped=str(error)))
            return None
        log.info("%s: %s, %s", other.name, found.verdict, found.headline.in_words)
        step = Step(candidate=other.name, ratio=found.headline, comparison=found.id)
        self._steps.append(step.but(simulated=found.device.simulated))
        return found
