"""What a pull request or a job summary should say."""

from coldlap.core.base import Record
from coldlap.core.change import Change
from coldlap.core.comparison import Comparison
from coldlap.core.result import Result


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

    @property
    def slower(self) -> int:
        """Regressions that nobody has acknowledged, and comparisons that came out slower."""
        regressions = sum(change.is_open_regression for change in self.confirmed)
        return regressions + sum(each.verdict == "slower" for each in self.comparisons)
