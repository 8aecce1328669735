"""Runs a batch of laps in as few Device Farm runs as it takes, and pays for each only once."""

import logging
import uuid
from collections.abc import Iterator, Sequence

from coldlap.core.errors import DeviceError, StoreError, WaitExpiredError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim, Lease
from coldlap.core.pool import Device
from coldlap.core.words import span
from coldlap.pools.device_farm import android, ios
from coldlap.pools.device_farm.account import Account, Target
from coldlap.pools.device_farm.answers import Execution
from coldlap.pools.device_farm.artifacts import Outputs, fetch_outputs
from coldlap.pools.device_farm.batch import Batch
from coldlap.pools.device_farm.booker import Booker
from coldlap.pools.device_farm.runs import Runs
from coldlap.store import farm as ledger
from coldlap.store.farm import Booking

log = logging.getLogger(__name__)

_UNKNOWN_UNIT = "The unit is unknown: Device Farm lends any public phone of this model and OS."
_OTHER_UNITS = (
    "The laps came from more than one Device Farm run, so perhaps from more than one unit."
)


class ReservedInFarm:
    def __init__(
        self, account: Account, runs: Runs, target: Target, claim: Claim, lease: Lease | None
    ) -> None:
        self._account, self._runs, self._target = account, runs, target
        self._pool, self._client = account.pool, account.client
        self._platform = android if self._pool.platform == "android" else ios
        self._job = claim.job or uuid.uuid4().hex
        self._run = claim.run or self._job
        self._runs_read = 0
        self.output = ""
        """What the laps of the latest run printed."""
        self.lease = lease
        self.device = Device(
            id=target.id,
            arn=target.unit.arn if target.unit else None,
            product=target.phone.product,
            os=target.phone.system,
            private=self._pool.private,
            simulated=self._client.simulated,
        )

    def laps(self, workloads: Sequence[Workload]) -> Iterator[Lap]:
        db, batch = self._runs.db, Batch(workloads, self._pool)
        package = self._platform.package_for(self._pool, workloads)
        booker = Booker(self._account, self._runs, package, batch)
        earlier = ledger.take_over(db, self._run, self._job, batch.key, self._target.arn)
        ours = {booking.name for booking in earlier}
        self._runs.tidy(self._pool.name, ours, self._pool.resume_within_s)
        try:
            for booking in earlier:
                yield from self._carry_out(booker, booking, batch, attached=True)
            while batch.owed:
                booking = booker.book(self._run, self._job, self._target.arn)
                yield from self._carry_out(booker, booking, batch, attached=False)
        except DeviceError as error:
            if not batch.answered or isinstance(error, StoreError):
                raise
            log.warning("Marked laps were not run again. %s", error)

    def _carry_out(
        self, booker: Booker, booking: Booking, batch: Batch, *, attached: bool
    ) -> Iterator[Lap]:
        # What ended a run that an earlier process gave up does not end the batch a second time.
        given_up = attached and booking.process is None
        with self._runs.watching(booking):
            if not attached:
                booking = booker.schedule(booking)
            elif found := self._runs.find(booking):
                log.info("Attaching to the Device Farm run %s", (booking := found).name)
            else:
                ledger.settle(self._runs.db, booking, 0, 0)
                return
            run, overdue = self._runs.follow(booking, self._pool.wait_timeout_s)
            job, outputs = self._outputs(booking, run)
        before = batch.owed
        try:
            yield from self._read(outputs, batch)
            if overdue:
                raise WaitExpiredError(
                    f"The Device Farm run {booking.name} was overdue and has been stopped. A run "
                    f"may queue for {span(self._pool.wait_timeout_s)} (wait_timeout_s)."
                )
            if batch.owed == before or _stopped_by_hand(run, booking):
                raise DeviceError(_shortfall(booking, job, outputs))
        except DeviceError:
            if not given_up:
                raise

    def _outputs(self, booking: Booking, run: Execution) -> tuple[Execution, Outputs]:
        jobs = list(self._client.every(Execution, "list_jobs", "jobs", arn=booking.arn))
        if not jobs:
            return run, Outputs([])
        job = jobs[0]
        served = job.instance_arn if booking.private else job.device and job.device.arn
        outputs = fetch_outputs(self._client, job.arn, booking.slots)
        if served and served != booking.target:
            raise DeviceError(f"Device Farm ran {booking.name} on {served}, not {booking.target}.")
        return job, outputs

    def _read(self, outputs: Outputs, batch: Batch) -> Iterator[Lap]:
        self._runs_read += bool(outputs.laps)
        self.output = "\n".join([*(output.text for output in outputs.laps), outputs.tail])
        notes = () if self._pool.private else (_UNKNOWN_UNIT, _OTHER_UNITS)[: self._runs_read]
        kept = batch.whole_rounds({output.slot for output in outputs.laps})
        for output in outputs.laps:
            if batch.wants(output.slot):
                self.device = self.device.but(fingerprint=self._platform.fingerprint(output))
                # A lap that has no partner is read too, since it may say why the run ended.
                lap = self._platform.read_lap(self._pool, batch.workloads[output.slot], output)
                if output.slot in kept:
                    batch.count(lap := lap.but(slot=output.slot, notes=(*lap.notes, *notes)))
                    yield lap


def _stopped_by_hand(run: Execution, booking: Booking) -> bool:
    """A timeout may be reported as a stop too, but only after all its minutes."""
    minutes = run.device_minutes.total if run.device_minutes else 0
    return run.result == "STOPPED" and minutes < booking.timeout_minutes


def _shortfall(booking: Booking, job: Execution, outputs: Outputs) -> str:
    done = len({output.slot for output in outputs.laps})
    said = f" Its output ends: {outputs.tail}" if outputs.tail else ""
    return (
        f"The Device Farm run {booking.name} ended as {job.outcome} with measurements for {done} "
        f"of its {len(booking.slots)} laps. See its test spec output in the AWS console.{said}"
    )
