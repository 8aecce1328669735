"""Who gets which device: pure rules over plain records."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

HEAD_START_S = 1800
"""An on-demand claim is queued as if it had come this much earlier.

So it goes before scheduled claims, and yet one that has waited this long is passed by nobody.
"""


class Candidate(NamedTuple):
    """A device that a claim could use, now or after a wait."""

    device: str
    ready: bool
    reason: str | None = None
    """Why it is not ready."""
    ready_in_s: float | None = None


def in_order(candidates: Iterable[Candidate], avoid: Collection[str]) -> list[Candidate]:
    """The ready ones first. Devices to avoid are used only if the pool has no other."""
    found = list(candidates)
    others = [candidate for candidate in found if candidate.device not in avoid]
    return sorted(others or found, key=lambda candidate: not candidate.ready)


def device_for(
    mine: Sequence[str], held: Collection[str], ahead: Iterable[Sequence[str]]
) -> str | None:
    """The free device that falls to me after each waiter ahead has picked its own.

    A waiter's pick stays free while it cools. Were others to use it meanwhile, it would never
    become cool enough for a claim with a stricter limit.
    """
    taken = set(held)
    left = set(mine) - taken
    for wanted in ahead if left else ():
        if pick := next((device for device in wanted if device not in taken), None):
            taken.add(pick)
            left.discard(pick)
        if not left:
            break
    return next((device for device in mine if device in left), None)
