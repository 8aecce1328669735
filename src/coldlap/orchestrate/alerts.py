"""Judges a scheduled run, and tells people of each finding once, through the outbox."""

import json
import logging
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import SecretStr

from coldlap.core.addresses import without_secrets
from coldlap.core.change import Change
from coldlap.core.requirement import QUALITY
from coldlap.core.result import Result, Run
from coldlap.experiments.confirm import confirm_changes
from coldlap.lab.lab import Lab
from coldlap.store import outbox
from coldlap.store.changes import amend_change, list_changes
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import now

log = logging.getLogger(__name__)

_LOOK_BACK = 100
"""How many earlier results tell whether a broken requirement is news."""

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


def judge_run(lab: Lab, home: Home, run: Run, notify: Notify) -> list[Change]:
    """Confirms the changes that the run suggests, and returns those that people are told of."""
    if trusted := [result for result in run.results if result.trusted]:
        pools, series = {r.pool for r in trusted}, {r.series for r in trusted}
        confirm_changes(lab, home, pools=sorted(pools), series=series, scheduled=True)
        for result in trusted:
            _alert_if_newly_broken(home, result)
    return alert(home, notify)


def _alert_if_newly_broken(home: Home, result: Result) -> None:
    """Tells of a broken requirement once, and again only after a result has clearly met it."""
    if not (broken := {each.requirement: each for each in result.requirements if not each.holds}):
        return
    earlier = iter_results(home.db, series_id=result.series, limit=_LOOK_BACK, laps=False)
    is_known: dict[str, bool] = {}
    for each in (c for r in earlier if r.trusted and r.id != result.id for c in r.requirements):
        if not each.holds or each.outcome == "met":
            is_known[each.requirement] = not each.holds
    if news := [each for text, each in broken.items() if not is_known.get(text)]:
        what = ", ".join(each.requirement for each in news)
        subject = f"Requirement broken: {result.title}, {what}{' (simulated)' * result.simulated}"
        queue_alert(home, result.id, subject, "\n".join(each.in_words for each in news))


def notify(subject: str, body: str) -> bool:
    """Logs a message and sends it. Returns False if it had recipients and reached none."""
    log.warning("%s\n%s", subject, body)
    sent = [_send(name, block, subject, body) for name, block in _blocks().items()]
    return any(sent) or not sent


def _blocks() -> dict[str, Callable[[], Any]]:
    from prefect.blocks.core import Block
    from prefect.blocks.notifications import CustomWebhookNotificationBlock, SlackWebhook

    slugs = filter(None, map(str.strip, os.environ.get("COLDLAP_NOTIFY", "").split(",")))
    blocks: dict[str, Callable[[], Any]] = {slug: partial(Block.load, slug) for slug in slugs}
    if slack := os.environ.get("COLDLAP_SLACK_URL"):
        blocks["COLDLAP_SLACK_URL"] = lambda: SlackWebhook(url=SecretStr(slack))
    if webhook := os.environ.get("COLDLAP_WEBHOOK_URL"):
        blocks["COLDLAP_WEBHOOK_URL"] = lambda: CustomWebhookNotificationBlock(
            name="coldlap", url=webhook, json_data={"subject": "{{subject}}", "body": "{{body}}"}
        )
    return blocks


def _send(name: str, block: Callable[[], Any], subject: str, body: str) -> bool:
    try:
        loaded = block()
        with loaded.raise_on_failure():
            loaded.notify(body, subject=subject)
    except Exception as error:
        # The error's text would quote the address, which is the secret.
        shown = without_secrets(name)
        log.error("The notification to %s failed with %s. Check it.", shown, type(error).__name__)
        return False
    return True
