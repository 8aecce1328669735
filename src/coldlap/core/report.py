"""What a pull request or a job summary should say."""

from coldlap.core.base import Record
from coldlap.core.change import Change
from coldlap.core.comparison import Comparison
from coldlap.core.requirement import Check
from coldlap.core.result import Result


class JobCheck(Check):
    job: str


class Report(Record):
    scope: str
    base: str | None
    """What the results are held against. None if nothing came before."""
    results: int
    confirmed: tuple[Change, ...]
    unconfirmed: tuple[Change, ...]
    comparisons: tuple[Comparison, ...]
    no_longer_run: tuple[str, ...]
    newly_added: tuple[str, ...]
    failures: tuple[Result, ...]
    untrusted: tuple[Result, ...]
    measured: tuple[Result, ...] = ()
    """The newest result of each series, where it was measured."""
    requirements: tuple[JobCheck, ...] = ()

    @property
    def outcomes(self) -> list[str]:
        """What a gate judges."""
        changes = list(map(outcome_of, (*self.confirmed, *self.unconfirmed)))
        checks = [each.gate_outcome for each in self.requirements]
        return changes + checks + [each.verdict for each in self.comparisons]

    @property
    def slower(self) -> int:
        """Regressions that nobody has acknowledged, and comparisons that came out slower."""
        return self.outcomes.count("slower")


def outcome_of(change: Change) -> str:
    """What a gate makes of it."""
    if change.status == "suspected" and not change.acknowledged_at:
        return "unsure"
    return "slower" if change.is_open_regression else "same"
