"""A binary search in which a step may give no answer."""

from collections.abc import Callable
from typing import Literal

Outcome = Literal["changed", "unchanged", "unsure", "skipped"]


def narrow(count: int, ask: Callable[[int, bool], Outcome]) -> tuple[int, int]:
    """The last place known to be unchanged and the first known to have changed, among `count`.

    The two ends are taken as known. A place without an answer is stepped round. If unsure ones
    are all that is left, each is asked once more, with `harder` as the second argument.
    """
    low, high = 0, count - 1
    answers: dict[int, list[Outcome]] = {}
    while True:
        between = range(low + 1, high)
        untried = [at for at in between if at not in answers]
        if not (open_ := untried or [at for at in between if answers[at] == ["unsure"]]):
            return low, high
        at = min(open_, key=lambda at: abs(2 * at - low - high))
        answers.setdefault(at, []).append(answer := ask(at, not untried))
        if answer == "changed":
            high = at
        elif answer == "unchanged":
            low = at
