"""A pool of phones in AWS Device Farm."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.finding import Finding
from coldlap.core.job import Job
from coldlap.core.lease import Claim
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.pools.base import DeviceState, Driver, Offer, TryLap, resting_state
from coldlap.pools.device_farm.account import Account, Target
from coldlap.pools.device_farm.budget import caps_of, daily_cost, forecast, tightest
from coldlap.pools.device_farm.client import Client
from coldlap.pools.device_farm.doctor import checkup, try_pool
from coldlap.pools.device_farm.reserved import ReservedInFarm
from coldlap.pools.device_farm.runs import Runs
from coldlap.pools.device_farm.settings import Settings
from coldlap.pools.iphone.launch import without_identity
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
        rows = map(self._state, account.targets())
        return [row.but(simulated=account.client.simulated) for row in rows]

    def inventory(self) -> list[Offer]:
        return self._account().inventory() if self.pool.project_name else []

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
            # An outage is not a want of set-up, and must not pause a schedule.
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

    def _state(self, target: Target) -> DeviceState:
        product, status = f"{target.phone.product}, {target.phone.system}", target.status_in_words
        row = DeviceState(id=target.id, pool=self.pool.name, product=product, state="ready")
        if not target.unit:
            state = "ready" if target.in_service else "unavailable"
            return row.but(state=state, reason=f"any public unit; {status}", leasable=False)
        if target.status != "AVAILABLE":
            row = row.but(state="unavailable", reason=f"Device Farm says {status}")
        return resting_state(row, self.pool.cooldown, self.home.db)

    def _candidates(self, targets: list[Target], earlier: set[str]) -> list[Candidate]:
        """Counts a phone as ready if it is busy with a run that this job may take over."""
        ours = earlier | {each.target for each in ledger.abandoned(self.home.db, self.pool.name)}
        rows = [(target, self._state(target)) for target in targets]
        return [
            Candidate(
                row.id, row.state == "ready" or target.arn in ours, row.reason, row.ready_in_s
            )
            for target, row in sorted(rows, key=lambda pair: pair[0].arn not in ours)
        ]

    def _keep_fleets_apart(self) -> None:
        """Refuses a pool that has changed its fleet, since a series goes by the pool's name."""
        if ledger.has_used(self.home.db, self.pool.name, private=not self.pool.private):
            raise InputError(
                f"The pool {self.pool.name} has results from the other fleet, and public and "
                f"private phones never share a series. Give the {self.pool.fleet} pool a new name."
            )
