"""A pool of phones in AWS Device Farm."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.finding import Finding
from coldlap.core.job import Job
from coldlap.core.lease import Claim
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.pools.base import DeviceState, Driver, Offer, TryLap
from coldlap.pools.device_farm.account import Account, Target
from coldlap.pools.device_farm.budget import tightest
from coldlap.pools.device_farm.caps import caps_of
from coldlap.pools.device_farm.checkup import checkup
from coldlap.pools.device_farm.client import Client
from coldlap.pools.device_farm.forecast import daily_cost, forecast
from coldlap.pools.device_farm.listing import inventory, state_of
from coldlap.pools.device_farm.reserved import ReservedInFarm
from coldlap.pools.device_farm.runs import Runs
from coldlap.pools.device_farm.settings import Settings
from coldlap.pools.device_farm.trial import try_pool
from coldlap.pools.iphone.trial import without_identity
from coldlap.store import farm as ledger


class PoolDriver(Driver[Settings]):
    attempts = 1  # Another try would be paid for, so that is left to `run --resume`.
    _reserved: ReservedInFarm | None = None

    @contextmanager
    def reserve(self, claim: Claim) -> Iterator[ReservedInFarm]:
        self._keep_fleets_apart()
        account = self._account()
        runs, targets = Runs(account.client, self.home.db), account.targets()
        # A restarted job goes back to the phone that has its run.
        earlier = {each.target for each in ledger.of_job(self.home.db, claim.job or "")}
        if earlier:
            targets = [each for each in account.fleet() if each.arn in earlier] or targets
        if not self.pool.private:
            self._reserved = ReservedInFarm(account, runs, targets[0], claim, None)
            yield self._reserved
            return
        by_id = {target.id: target for target in targets}

        def find_candidates() -> list[Candidate]:
            now = [target for target in account.fleet() if target.id in by_id]
            return self._candidates(now, earlier)

        with hold(self.home, claim, find_candidates, self.pool.wait_timeout_s) as lease:
            self._reserved = ReservedInFarm(account, runs, by_id[lease.device], claim, lease)
            yield self._reserved

    def tidy(self) -> None:
        client = Client(self.pool.profile, min(self.pool.poll_s, 2))
        Runs(client, self.home.db).tidy(self.pool.name, (), self.pool.resume_within_s)

    def devices(self) -> list[DeviceState]:
        if not self.pool.project_name:
            return []
        account = self._account()
        rows = (state_of(self.pool, self.home.db, target) for target in account.targets())
        return [row.but(simulated=account.client.simulated) for row in rows]

    def inventory(self) -> list[Offer]:
        return inventory(self._account())

    def checkup(self) -> Iterator[Finding]:
        return checkup(self._account(), self.home.db)

    def trial(self, try_lap: TryLap) -> Iterator[Finding]:
        return try_pool(self._account(), self.home.db, try_lap)

    def raw_output(self) -> str:
        return without_identity(self._reserved.output) if self._reserved else ""

    def private_words(self) -> list[str]:
        return self._account().private_words()

    def missing_setup(self) -> list[str]:
        try:
            self._keep_fleets_apart()
            self._account().targets()
        except ColdlapError as error:
            # An outage is no want of set-up, and must not pause a schedule.
            return [str(error)] if isinstance(error, InputError) else []
        return []

    def capacity(self) -> int:
        return self.pool.parallel

    def forecast(self, jobs: Sequence[Job]) -> list[str]:
        with self.home.db.read() as connection:
            return forecast(self.pool, jobs, tightest(caps_of(self.pool, connection)))

    def daily_cost(self, jobs: Sequence[tuple[Job, float]]) -> Finding:
        return daily_cost(self.pool, jobs)

    def device_minutes(self, job: str) -> float | None:
        settled = [b for b in ledger.of_job(self.home.db, job) if b.metered_minutes is not None]
        return round(sum(booking.minutes for booking in settled), 2) if settled else None

    def _account(self) -> Account:
        return Account(Client(self.pool.profile, self.pool.poll_s), self.pool)

    def _candidates(self, targets: list[Target], earlier: set[str]) -> list[Candidate]:
        """A unit that is busy with a run which this job may take over needs no waiting for."""
        ours = earlier | {each.target for each in ledger.abandoned(self.home.db, self.pool.name)}
        rows = [(target, state_of(self.pool, self.home.db, target)) for target in targets]
        return [
            Candidate(
                row.id, row.state == "ready" or target.arn in ours, row.reason, row.ready_in_s
            )
            for target, row in sorted(rows, key=lambda pair: pair[0].arn not in ours)
        ]

    def _keep_fleets_apart(self) -> None:
        """A series goes by its pool's name, so that name must keep to one fleet."""
        if ledger.has_used(self.home.db, self.pool.name, private=not self.pool.private):
            raise InputError(
                f"The pool {self.pool.name} has results from the other fleet, and public and "
                f"private phones never share a series. Give the {self.pool.fleet} pool a new name."
            )
