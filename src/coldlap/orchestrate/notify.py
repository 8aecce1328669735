"""Tells people, through Prefect's notification blocks."""

import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from prefect.blocks.core import Block
from prefect.blocks.notifications import CustomWebhookNotificationBlock, SlackWebhook
from pydantic import SecretStr

from coldlap.core.addresses import without_secrets

log = logging.getLogger(__name__)


def notify(subject: str, body: str) -> bool:
    """False if there was somebody to tell and nobody could be told. It is logged either way."""
    log.warning("%s\n%s", subject, body)
    sent = [_send(name, block, subject, body) for name, block in _blocks().items()]
    return any(sent) or not sent


def _blocks() -> dict[str, Callable[[], Any]]:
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
