"""Judges a scheduled run, and tells people of each finding once, through the outbox."""

import json
import logging
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import SecretStr

from coldlap.core.addresses import without_secrets
from coldlap.core.answer import Answer
from coldlap.core.base import digest
from coldlap.core.change import Change
from coldlap.core.requirement import QUALITY, Check
from coldlap.core.result import Result, Run
from coldlap.experiments.confirm import confirm_changes
from coldlap.experiments.frame import AnyExperiment
from coldlap.lab.lab import Lab
from coldlap.output.blocks import Note, Sentence
from coldlap.store import outbox
from coldlap.store.answers import find_answer, titles
from coldlap.store.changes import amend_change, list_changes
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.system.clock import now

log = logging.getLogger(__name__)

_RECENT_ANSWERS = 1000

Notify = Callable[[str, str], bool]
"""Takes a subject and a body, and says whether they were delivered."""


def alert(home: Home, notify: Notify) -> list[Change]:
    """The changes that are newly told of. Those of one commit or runtime share one message."""
    causes: dict[object, list[Change]] = {}
    with home.db.write():
        for change in filter(_is_due, list_changes(home.db, to_alert=True)):
            causes.setdefault(change.cause, []).append(change.but(alerted_at=now()))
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


def judge_run(
    lab: Lab, home: Home, run: Run, notify: Notify, *, scheduled: bool = True
) -> list[Change]:
    """Confirms the changes that the run suggests, and returns those that people are told of.

    A run on demand spends no money on that, and its broken requirements are for whoever asked.
    """
    ids = [result.id for result in run.results if result.status == "measured"]
    if trend := list(iter_results(home.db, ids=ids, in_trend=True, laps=False)):
        pools, series = sorted({r.pool for r in trend}), {r.series for r in trend}
        confirm_changes(lab, home, pools=pools, series=series, scheduled=True, may_pay=scheduled)
    for result in trend if scheduled else ():
        for check in result.requirements:
            # Quality and size hold whatever the device did.
            is_sure = result.trusted or (check.estimate and check.outcome == "broken")
            if is_sure and not check.holds:
                _alert_once(home, result, check)
    return alert(home, notify)


def _alert_once(home: Home, result: Result, broken: Check) -> None:
    """Tells of a broken requirement once, and again only after the trend has clearly met it."""
    last_met = ""
    for earlier in iter_results(home.db, series_id=result.series, in_trend=True, laps=False):
        if any(
            c.requirement == broken.requirement and c.outcome == "met" for c in earlier.requirements
        ):
            last_met = earlier.id
    title = f"{result.title}, {broken.requirement}{' (simulated)' * result.simulated}"
    key = digest(result.series, broken.requirement, last_met)[:16]
    queue_alert(home, key, f"Requirement broken: {title}", broken.in_words)


def alert_on_answer(home: Home, experiment: AnyExperiment, answer: Answer, notify: Notify) -> None:
    """Tells of a scheduled answer that is slower or broken, unless the one before it was too."""

    def faults(found: Answer | None) -> set[str]:
        return {"slower", "broken"}.intersection(experiment.outcomes(found) if found else ())

    listed = titles(home.db, experiments=[experiment.name], limit=_RECENT_ANSWERS)
    earlier = [each.id for each in listed if each.title == answer.title and each.id != answer.id]
    before = find_answer(home.db, experiment.answer, earlier[0]) if earlier else None
    if new := faults(answer) - faults(before):
        blocks = experiment.blocks(answer)
        lines = [each.text for each in blocks if isinstance(each, Sentence | Note)]
        what = "Requirement broken" if "broken" in new else "Slower"
        queue_alert(home, answer.id, f"{what}: {answer.title}", "\n".join(lines))
    send_alerts(home, notify)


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
