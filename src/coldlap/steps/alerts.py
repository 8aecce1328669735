"""Tells of each confirmed change once."""

from collections.abc import Callable, Sequence

from coldlap.core.change import Change
from coldlap.store.home import Home
from coldlap.store.verdicts import amend_change, list_changes
from coldlap.system.clock import now

Notify = Callable[[str, str], bool]
"""Takes a subject and a body, and says whether they were delivered."""


def alert(home: Home, notify: Notify) -> list[Change]:
    """Changes that came with one commit or runtime share one message.

    A message that is not delivered is sent again by the next call.
    """
    causes: dict[object, list[Change]] = {}
    for change in filter(_is_due, list_changes(home.db)):
        runtime = [each.after for each in change.differences if each.what == "runtime"]
        causes.setdefault((change.worse, change.commit or tuple(runtime) or change.id), []).append(
            change
        )
    told: list[Change] = []
    for group in causes.values():
        # Claimed before it is sent, so that two workers do not both send it.
        claimed = [mine for change in group if (mine := amend_change(home.db, change, _claim))]
        delivered = False
        try:
            delivered = bool(claimed) and notify(*message(claimed))
        finally:
            for change in () if delivered else claimed:
                amend_change(home.db, change, lambda stored: stored.but(alerted_at=None))
        told += claimed if delivered else []
    return told


def message(changes: Sequence[Change]) -> tuple[str, str]:
    first = changes[0]
    more = f", and {len(changes) - 1} more" if len(changes) > 1 else ""
    simulated = " (simulated)" if first.simulated else ""
    subject = (
        f"{'Slower' if first.worse else 'Faster'}: {first.title}, {first.size}{more}{simulated}"
    )
    lines = []
    for change in changes:
        lines.append(f"{change.title}: {change.size}, old against new on one device.")
        lines += [f"  {line}" for line in change.details]
        lines.append(f"  When it is dealt with: coldlap acknowledge {change.id}")
    return subject, "\n".join(lines)


def _is_due(change: Change) -> bool:
    return change.status == "confirmed" and not (change.alerted_at or change.acknowledged_at)


def _claim(change: Change) -> Change | None:
    return change.but(alerted_at=now()) if _is_due(change) else None
