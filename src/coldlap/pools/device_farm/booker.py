"""Books the next run of a batch within the caps, and has it scheduled."""

import logging
import uuid

from sqlalchemy import Connection

from coldlap.core.lease import automatic_retry
from coldlap.pools.device_farm.account import Account
from coldlap.pools.device_farm.batch import Batch
from coldlap.pools.device_farm.budget import SETUP_MINUTES, OverBudgetError, split, timeout_within
from coldlap.pools.device_farm.caps import caps_of
from coldlap.pools.device_farm.package import Package, spec_text
from coldlap.pools.device_farm.request import request_for, upload_package
from coldlap.pools.device_farm.runs import Runs
from coldlap.store import farm as ledger
from coldlap.store.farm import Booking

log = logging.getLogger(__name__)


class Booker:
    def __init__(self, account: Account, runs: Runs, package: Package, batch: Batch) -> None:
        self._account, self._runs, self._package, self._batch = account, runs, package, batch
        self._pool = account.pool
        self._lap_minutes = self._pool.budget.minutes_a_lap(language=batch.language)
        self._uploads: dict[str, str] = {}
        self._booked: set[str] = set()

    def book(self, run: str, job: str, target: str) -> Booking:
        """Raises `OverBudgetError` unless all the laps that are owed fit the caps."""
        pool, account, db, owed = self._pool, self._account, self._runs.db, list(self._batch.owed)
        self._refuse_to_pay_again(job)
        project, parts = (
            account.project,
            split(len(owed), self._lap_minutes, self._batch.round_laps),
        )

        def timeout_minutes(connection: Connection) -> int:
            return timeout_within(caps_of(pool, connection, run, project), parts, self._lap_minutes)

        # Asked before the uploads so that none is in vain, and again under the store's lock.
        with db.read() as connection:
            timeout_minutes(connection)
        self._uploads = upload_package(account.client, project, pool, self._package)
        with db.write() as connection:
            booking = Booking(
                name=f"coldlap-{run[:8]}-{uuid.uuid4().hex[:12]}",
                pool=pool.name,
                private=pool.private,
                run=run,
                job=job,
                batch=self._batch.key,
                slots=tuple(owed[: parts[0]]),
                project=project,
                target=target,
                timeout_minutes=(timeout := timeout_minutes(connection)),
                minutes=timeout + SETUP_MINUTES,
            )
            self._booked.add(booking.name)
            return ledger.add(connection, booking)

    def _refuse_to_pay_again(self, job: str) -> None:
        for earlier in ledger.of_job(self._runs.db, job) if automatic_retry.get() else ():
            same_laps = earlier.batch != self._batch.key or self._batch.owed.keys() & earlier.slots
            if same_laps and earlier.minutes and earlier.name not in self._booked:
                raise OverBudgetError(
                    f"The Device Farm run {earlier.name} was booked for these laps, and coldlap "
                    f"does not pay again by itself. To pay for another, {earlier.next_step}."
                )

    def schedule(self, booking: Booking) -> Booking:
        tries = {slot: self._batch.owed[slot] for slot in booking.slots}
        spec = spec_text(self._package, tries, booking.timeout_minutes, self._lap_minutes)
        try:
            request = request_for(self._account.client, self._pool, booking, self._uploads, spec)
        except BaseException:
            ledger.settle(self._runs.db, booking, 0, 0)
            raise
        log.info(
            "Scheduling %s: %d laps in at most %d device minutes",
            booking.name,
            len(tries),
            booking.minutes,
        )
        return self._runs.schedule(booking, request)
