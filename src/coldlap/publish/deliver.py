"""Empties the outbox."""

from coldlap.core.errors import DeviceError
from coldlap.core.result import Delivery
from coldlap.store import outbox
from coldlap.store.buckets import bucket_at
from coldlap.store.home import Home
from coldlap.system.clock import pause

_PATIENCE_S = 10


def deliver(home: Home) -> str | None:
    """Sends each waiting file once. Stops at the first failure, and says what it was."""
    bucket = None
    while claimed := outbox.claim_next(home.db):
        key, body = claimed
        try:
            bucket = bucket or bucket_at(home.publish_url)
            bucket.put_once(key, body)
        except BaseException as error:
            outbox.mark_failed(home.db, key, str(error))
            if isinstance(error, DeviceError):
                return str(error)
            raise
        outbox.mark_delivered(home.db, key, bucket.location(key))
    return None


def publish(home: Home, run: str) -> tuple[Delivery, ...]:
    """Delivers all that waits, and says where this run's files are."""
    # `coldlap up` empties the outbox too, and may have one of them in hand.
    for _ in range(_PATIENCE_S):
        if (error := deliver(home)) or all(where for _, where in outbox.files_of(home.db, run)):
            break
        pause(1)
    error = error or "Another process is sending it."
    return tuple(
        Delivery(location=location) if location else Delivery(location=key, error=error)
        for key, location in outbox.files_of(home.db, run)
    )
