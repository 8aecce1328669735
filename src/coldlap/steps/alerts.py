"""Tells of each confirmed change once, through the outbox, so that no crash loses a message."""

import json
from collections.abc import Callable, Sequence

from coldlap.core.change import Change
from coldlap.core.requirement import QUALITY
from coldlap.store import outbox
from coldlap.store.home import Home
from coldlap.store.verdicts import amend_change, list_changes
from coldlap.system.clock import now

Notify = Callable[[str, str], bool]
"""Takes a subject and a body, and says whether they were delivered."""


def alert(home: Home, notify: Notify) -> list[Change]:
    """The changes that are newly told of. Those of one commit or runtime share one message."""
    causes: dict[object, list[Change]] = {}
    with home.db.write():
        for change in filter(_is_due, list_changes(home.db)):
            runtime = tuple(each.after for each in change.differences if each.what == "runtime")
            cause = change.worse, change.commit or runtime or change.id
            causes.setdefault(cause, []).append(change.but(alerted_at=now()))
            amend_change(home.db, change, lambda stored: stored.but(alerted_at=now()))
        for group in causes.values():
            queue_alert(home, group[0].id, *message(group))
    send_alerts(home, notify)
    return [change for group in causes.values() for change in group]


def queue_alert(home: Home, key: str, subject: str, body: str) -> None:
    """A second message with the same key is dropped."""
    with home.db.write() as connection:
        queued = {f"{outbox.ALERTS}/{key}": json.dumps([subject, body]).encode()}
        outbox.add_to_outbox(connection, outbox.ALERTS, queued)


def send_alerts(home: Home, notify: Notify) -> None:
    """Sends what waits. After a failure, the rest waits for the next call."""
    while claimed := outbox.claim_next(home.db, alerts=True):
        key, body = claimed
        if not notify(*json.loads(body)):
            outbox.mark_failed(home.db, key, "Nobody could be told.")
            return
        outbox.mark_delivered(home.db, key, "sent")


def message(changes: Sequence[Change]) -> tuple[str, str]:
    first = changes[0]
    more = f", and {len(changes) - 1} more" if len(changes) > 1 else ""
    simulated = " (simulated)" if first.simulated else ""
    words = ("Higher quality", "Lower quality") if first.metric == QUALITY else ("Faster", "Slower")
    subject = f"{words[first.worse]}: {first.title}, {first.size}{more}{simulated}"
    lines = []
    for change in changes:
        how = "" if change.metric == QUALITY else ", old against new on one device"
        lines.append(f"{change.title}: {change.size}{how}.")
        lines += [f"  {line}" for line in change.details]
        lines.append(f"  When it is dealt with: coldlap acknowledge {change.id}")
    return subject, "\n".join(lines)


def _is_due(change: Change) -> bool:
    return change.status == "confirmed" and not (change.alerted_at or change.acknowledged_at)
