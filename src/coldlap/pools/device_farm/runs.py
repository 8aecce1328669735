"""Starts a Device Farm run at most once, follows it, and never leaves it going."""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from coldlap.core.errors import ColdlapError, DeviceError, StoreError
from coldlap.core.words import DAY_S
from coldlap.pools.device_farm.client import AnswerLostError, Client, Execution
from coldlap.store import farm as ledger
from coldlap.store.database import Database
from coldlap.store.farm import Booking

log = logging.getLogger(__name__)

_LOOKS = 8
"""How many polls a run is given to appear in the project's list."""
_FAILED_POLLS = 10
_TEARDOWN_S = 900
_NEVER_STARTED_S = 3600
_SURELY_OVER_S = 2 * DAY_S


class Runs:
    def __init__(self, client: Client, db: Database) -> None:
        self.client, self.db = client, db

    @contextmanager
    def watching(self, booking: Booking) -> Iterator[None]:
        """Marks the run as watched during the block, and stops it afterwards if it still goes."""
        ledger.touch(self.db, booking)
        try:
            yield
        finally:
            # `pause` would raise at once in a process that is stopping.
            client = Client(self.client.profile, min(self.client.poll_s, 2), time.sleep)
            ledger.amend(self.db, booking, process=None)
            Runs(client, self.db).wind_up(ledger.named(self.db, booking.name))

    def schedule(self, booking: Booking, request: dict[str, Any]) -> Booking:
        try:
            answer = self.client.call("schedule_run", repeatable=False, **request)
        except AnswerLostError as error:
            log.info("%s Looking for the run by its name.", error)
            if found := self.find(booking):
                return found
            raise DeviceError(
                f"{error} No run named {booking.name} has appeared. It was not asked for again, "
                f"which could be paid twice. To go on, {booking.next_step}."
            ) from None
        except ColdlapError:
            ledger.settle(self.db, booking, 0, 0)
            raise
        return ledger.amend(self.db, booking, arn=answer["run"]["arn"])

    def find(self, booking: Booking, looks: int = _LOOKS) -> Booking | None:
        """The booking with its ARN, if Device Farm has its run."""
        if booking.arn:
            return booking
        for look in range(looks):
            self.client.wait(self.client.poll_s if look else 0)
            for run in self.client.every(Execution, "list_runs", "runs", arn=booking.project):
                if run.name == booking.name:
                    return ledger.amend(self.db, booking, arn=run.arn)
        return None

    def follow(self, booking: Booking, queue_timeout_s: float) -> tuple[Execution, bool]:
        """The completed run, and whether it was stopped here for being overdue."""
        limit_s = queue_timeout_s + booking.timeout_minutes * 60 + _TEARDOWN_S
        run = self._poll(booking, lambda run, s: s > (queue_timeout_s if run.queued else limit_s))
        if overdue := not run.completed:
            self._stop(booking)
            run = self._poll(booking, lambda _, waited_s: waited_s > _TEARDOWN_S)
        self._settle(booking, run)
        return run, overdue

    def tidy(self, pool: str, spare: Collection[str], grace_s: float = math.inf) -> None:
        """Winds up what other jobs could not, as when they were cancelled or cut off from AWS."""
        for booking in ledger.unwatched(self.db, pool):
            if booking.name not in spare:
                self.wind_up(booking, grace_s)
                unknown = ledger.named(self.db, booking.name).metered_minutes is None
                if unknown and time.time() - booking.booked_at > _SURELY_OVER_S:
                    # It was deleted, or AWS never gave its minutes, so its most has to stand.
                    ledger.settle(self.db, booking, booking.minutes, booking.minutes)

    def wind_up(self, booking: Booking, grace_s: float = math.inf) -> None:
        """Settles a booking whose run has ended, and stops a run that nobody will read.

        One whose process died is given `grace_s` for a resume to attach to it.
        """
        if booking.metered_minutes is not None:
            return
        try:
            if not (found := self.find(booking, looks=2)):
                if time.time() - booking.booked_at > _NEVER_STARTED_S:
                    ledger.settle(self.db, booking, 0, 0)
                return
            run = self._get(found) if found.process else self._stop(found)
            if found.process and not run.completed and ledger.give_up(self.db, found, grace_s):
                run = self._stop(found)
            self._settle(found, run)
        except ColdlapError as error:
            log.warning(
                "The Device Farm run %s may go on, for at most %d minutes. The pool's next job "
                "tries again to stop it, or stop it in the AWS console. %s",
                booking.name,
                booking.timeout_minutes,
                error,
            )

    def _poll(self, booking: Booking, overdue: Callable[[Execution, float], bool]) -> Execution:
        began, status, failures = time.monotonic(), "", 0
        while True:
            try:
                run, failures = self._get(booking), 0
            except ColdlapError as error:
                # The run is paid for, so an outage is worth sitting out.
                if (failures := failures + 1) == _FAILED_POLLS:
                    raise
                log.warning("%s The run goes on; asking again.", error)
            else:
                if run.completed or overdue(run, time.monotonic() - began):
                    return run
                if run.status != status:
                    log.info("Device Farm run %s: %s", booking.name, status := run.status)
            with suppress(StoreError):
                ledger.touch(self.db, booking)
            self.client.wait(self.client.poll_s)

    def _stop(self, booking: Booking) -> Execution:
        """Asks for the stop first, so that a failing poll cannot keep a run going."""
        try:
            run = self.client.one(Execution, "stop_run", "run", arn=booking.arn)
        except ColdlapError:
            # The service may refuse to stop a run that is already over.
            if (run := self._get(booking)).completed or run.status == "STOPPING":
                return run
            raise
        log.info("The Device Farm run %s is %s", booking.name, run.status.lower())
        return run

    def _get(self, booking: Booking) -> Execution:
        return self.client.one(Execution, "get_run", "run", arn=booking.arn)

    def _settle(self, booking: Booking, run: Execution) -> None:
        if run.completed and (minutes := run.device_minutes):
            ledger.settle(self.db, booking, minutes.total, minutes.metered)
        elif run.completed and run.result == "SKIPPED":
            ledger.settle(self.db, booking, 0, 0)
