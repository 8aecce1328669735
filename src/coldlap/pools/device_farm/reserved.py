"""Runs a batch of laps in as few Device Farm runs as it takes, and pays for each only once."""

import logging
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection

from coldlap.core.base import digest
from coldlap.core.errors import DeviceError, InputError, StoreError, WaitExpiredError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim, Lease, automatic_retry
from coldlap.core.pool import Device, Pool
from coldlap.core.words import span
from coldlap.pools.device_farm.account import Account, Target
from coldlap.pools.device_farm.budget import OverBudgetError, caps_of, split, timeout_within
from coldlap.pools.device_farm.client import Execution
from coldlap.pools.device_farm.package import (
    Package,
    fingerprint_in,
    lap_in,
    package_for,
    spec_text,
)
from coldlap.pools.device_farm.runs import Runs
from coldlap.pools.device_farm.settings import SETUP_MINUTES
from coldlap.pools.device_farm.transfers import (
    Outputs,
    UploadFile,
    fetch_outputs,
    members_of,
    upload,
)
from coldlap.store import farm as ledger
from coldlap.store.farm import Booking

log = logging.getLogger(__name__)

_TRIES = 3
"""A marked lap is run again, twice at most."""
_UNKNOWN_UNIT = "The unit is unknown: Device Farm lends any public phone of this model and OS."
_OTHER_UNITS = (
    "The laps came from more than one Device Farm run, so perhaps from more than one unit."
)


class Batch:
    """Keeps track of which laps of a batch are still owed."""

    def __init__(self, workloads: Sequence[Workload], pool: Pool) -> None:
        self.workloads = workloads
        self.key = digest([each.identity for each in workloads], pool.name, pool.clock_mode)
        self.round_laps = _round_laps(workloads)
        self.language = any(each.program.tokenizer for each in workloads)
        self._tries: Counter[int] = Counter()
        self._good: set[int] = set()

    @property
    def owed(self) -> dict[int, int]:
        """The slots that another run should take, with the tries that each has left.

        Another run may land on another phone, so a marked lap of a pair is not run again there.
        """
        slots = filter(self.wants, range(len(self.workloads)))
        alone = self.round_laps == 1
        return {
            slot: _TRIES - self._tries[slot] for slot in slots if alone or not self._tries[slot]
        }

    def wants(self, slot: int) -> bool:
        return slot not in self._good and self._tries[slot] < _TRIES

    def whole_rounds(self, finished: set[int]) -> set[int]:
        """Returns the finished slots whose whole round is finished."""
        slots, size = range(len(self.workloads)), self.round_laps
        rounds = (set(slots[first : first + size]) for first in slots[::size])
        return {slot for each in rounds if each <= finished for slot in each}

    @property
    def answered(self) -> bool:
        """Whether every slot has a lap, if only a marked one."""
        return len(self._tries) == len(self.workloads)

    def count(self, lap: Lap) -> None:
        self._tries[lap.slot] += 1
        if not lap.marks:
            self._good.add(lap.slot)


class Booker:
    """Books the next run of a batch within the caps, and has it scheduled."""

    def __init__(self, account: Account, runs: Runs, package: Package, batch: Batch) -> None:
        self._account, self._runs, self._package, self._batch = account, runs, package, batch
        self._pool = account.pool
        self._lap_minutes = self._pool.budget.minutes_a_lap(language=batch.language)
        self._uploads: dict[str, str] = {}
        self._booked: set[str] = set()

    def book(self, run: str, job: str, target: str) -> Booking:
        """Books a run. Raises `OverBudgetError` unless all the laps that are owed fit the caps."""
        pool, account, db, owed = self._pool, self._account, self._runs.db, list(self._batch.owed)
        self._refuse_to_pay_again(job)
        project = account.project
        parts = split(len(owed), self._lap_minutes, self._batch.round_laps)

        def timeout_minutes(connection: Connection) -> int:
            return timeout_within(caps_of(pool, connection, run, project), parts, self._lap_minutes)

        # Asked before the uploads so that none is in vain, and again under the store's lock.
        with db.read() as connection:
            timeout_minutes(connection)
        self._uploads = self._upload_package()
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
            request = self._request(booking, spec)
        except BaseException:
            ledger.settle(self._runs.db, booking, 0, 0)
            raise
        name, minutes = booking.name, booking.minutes
        log.info("Scheduling %s: %d laps in at most %d device minutes", name, len(tries), minutes)
        return self._runs.schedule(booking, request)

    def _upload_package(self) -> dict[str, str]:
        """Returns the ARNs of the `package` and of any `app`."""
        pool, folder = self._pool, self._pool.package_files
        if folder and not folder.is_dir():
            raise InputError(f"package_files of the pool {pool.name} is not a folder: {folder}")
        members = (members_of(folder) if folder else {}) | self._package.files
        package = UploadFile(f"{pool.test}_TEST_PACKAGE", ".zip", members)
        files = {"package": package, "app": self._package.app}
        return {role: self._upload(file) for role, file in files.items() if file}

    def _upload(self, file: UploadFile) -> str:
        return upload(self._account.client, self._account.project, file)

    def _request(self, booking: Booking, spec: str) -> dict[str, Any]:
        pool, uploads = self._pool, self._uploads
        spec_arn = self._upload(UploadFile(f"{pool.test}_TEST_SPEC", ".yml", spec.encode()))
        attribute = "INSTANCE_ARN" if booking.private else "ARN"
        phone = {"attribute": attribute, "operator": "EQUALS", "values": [booking.target]}
        return {
            "projectArn": booking.project,
            "name": booking.name,
            **({"appArn": uploads["app"]} if "app" in uploads else {}),
            "test": {
                "type": pool.test,
                "testPackageArn": uploads["package"],
                "testSpecArn": spec_arn,
            },
            "deviceSelectionConfiguration": {"filters": [phone], "maxDevices": 1},
            "configuration": {"billingMethod": "UNMETERED" if pool.unmetered else "METERED"},
            "executionConfiguration": {
                "jobTimeoutMinutes": booking.timeout_minutes,
                # Recording the screen would compete with the laps for the phone.
                "videoCapture": False,
            },
        }


class ReservedInFarm:
    def __init__(
        self, account: Account, runs: Runs, target: Target, claim: Claim, lease: Lease | None
    ) -> None:
        self._account, self._runs, self._target = account, runs, target
        self._pool, self._client = account.pool, account.client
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
        package = package_for(self._pool, workloads)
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
                self.device = self.device.but(fingerprint=fingerprint_in(output, self._pool))
                # A lap that has no partner is read too, since it may say why the run ended.
                lap = lap_in(output, self._pool, batch.workloads[output.slot])
                if output.slot in kept:
                    batch.count(lap := lap.but(slot=output.slot, notes=(*lap.notes, *notes)))
                    yield lap


def _round_laps(workloads: Sequence[Workload]) -> int:
    """How many laps in a row are held against each other: 2 in a comparison, 1 in a plain job."""
    # By identity, because the two sides of a comparison may be equal.
    sides = list(map(id, workloads))
    size = len(set(sides))
    in_rounds = all(len(set(sides[at : at + size])) == size for at in range(0, len(sides), size))
    return size if in_rounds else 1


def _stopped_by_hand(run: Execution, booking: Booking) -> bool:
    """Tells a manual stop from a timeout, which is reported alike but takes all its minutes."""
    minutes = run.device_minutes.total if run.device_minutes else 0
    return run.result == "STOPPED" and minutes < booking.timeout_minutes


def _shortfall(booking: Booking, job: Execution, outputs: Outputs) -> str:
    done = len({output.slot for output in outputs.laps})
    said = f" Its output ends: {outputs.tail}" if outputs.tail else ""
    return (
        f"The Device Farm run {booking.name} ended as {job.outcome} with measurements for {done} "
        f"of its {len(booking.slots)} laps. See its test spec output in the AWS console.{said}"
    )
