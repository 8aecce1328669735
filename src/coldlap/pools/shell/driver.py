"""Offers a waiting claim the devices that could serve it, best first.

Copies a run's files to idle devices, so that the next run can start at once on any of them.

Reserves the devices that a transport reaches.
"""

import logging
import math
import time
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar

from coldlap.core.device import Health, Sighting
from coldlap.core.errors import (
    DeviceError,
    LeaseLostError,
    ProgramError,
    StoreError,
    WaitExpiredError,
)
from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lease import Claim, Lease
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.leases.readiness import EVERY_SENSOR, gauge_of
from coldlap.pools.base import DeviceState, Driver, TryLap
from coldlap.pools.shell.batch import DeviceFile, files_for
from coldlap.pools.shell.checkup import TRIED, check_device, try_device
from coldlap.pools.shell.reserved import ReservedDevice
from coldlap.pools.shell.scan import Scanner
from coldlap.pools.shell.settings import AttachedPool
from coldlap.pools.shell.staging import Staging
from coldlap.pools.shell.transcript import NotReadyError, lab_fault
from coldlap.pools.shell.transport import Shell, Transport, TransportError
from coldlap.store import devices as units
from coldlap.store import leases
from coldlap.store.home import Home

log = logging.getLogger(__name__)


class Search:
    """The scan of one claim. It gives up early when waiting could not help."""

    def __init__(self, pool: AttachedPool, scanner: Scanner, only: str | None) -> None:
        self._pool, self._scanner, self._only = pool, scanner, only
        self._hopeful_at, self._said = time.monotonic(), ""
        self.seen: dict[str, Sighting] = {}

    def __call__(self, about: Collection[str] | None = None) -> list[Candidate]:
        none_listed = self._scanner.transport.none_listed
        try:
            found = self._scanner.for_claim(about)
            self.seen = {each.id: each for each in found if self._only in (None, each.id)}
            reason = " ".join(f"{each.id}: {each.reason}." for each in self.seen.values())
        except TransportError as error:
            self.seen, reason = {}, str(error)
        if usable := usable_of(list(self.seen.values())):
            self._hopeful_at, self._said = time.monotonic(), ""
        elif time.monotonic() - self._hopeful_at >= self._pool.absent_timeout_s:
            raise WaitExpiredError(f"No {self._pool.noun} can be used. {reason or none_listed}")
        elif self._said != (reason := reason or none_listed):
            log.info("%s", reason)
            self._said = reason
        ready = TRIED if self._only else ("ready",)
        return [
            Candidate(each.id, each.state in ready, each.reason, each.ready_in_s)
            for each in sorted(usable, key=_preference)
        ]


def usable_of(seen: Sequence[Sighting]) -> list[Sighting]:
    return [each for each in seen if each.state != "unavailable"]


def _preference(status: Sighting) -> tuple[bool, float, float]:
    """The coolest of those that are ready, and then the one that will be ready first."""
    gauge, ready_in_s = gauge_of(status.conditions, EVERY_SENSOR), status.ready_in_s
    soon = math.inf if ready_in_s is None else ready_in_s
    return status.state == "set_aside", soon, gauge.celsius if gauge else math.inf


_CLAIM = Claim(holder="copying files", scheduled=True)


def copy_to_devices(
    pool: AttachedPool, home: Home, devices: Mapping[str, Shell], workloads: Sequence[Workload]
) -> None:
    """It evicts nothing, and passes over a device that anyone is waiting for."""
    files: dict[DeviceFile, None] = {}
    for workload in workloads:
        with suppress(ProgramError):  # Its job has failed for that reason already.
            files |= dict.fromkeys(files_for(pool.system, workload))

    def copy(device: str) -> None:
        staging = Staging(pool, devices[device])
        try:
            storage = staging.storage()
            size = sum(file.size for file in storage.missing(files))
            if 0 < size <= storage.free_bytes - pool.keep_free_mb * 1e6:
                with hold(home, _CLAIM, lambda: [Candidate(device, ready=True)], timeout_s=0):
                    staging.stage(list(files))
        except WaitExpiredError:
            pass
        except DeviceError as error:
            log.info("%s gets this run's files when it needs them: %s", device, error)

    with ThreadPoolExecutor() as threads:
        list(threads.map(copy, devices))


P = TypeVar("P", bound=AttachedPool)

_IDLE = ("ready", "cooling")
_NOT_THE_DEVICES_FAULT = (StoreError, LeaseLostError, NotReadyError, TransportError)


class AttachedDriver(Driver[P]):
    _output: Sequence[str] = ()

    @abstractmethod
    def new_transport(self) -> tuple[Transport, str]:
        """With a name for all that it takes from the environment, such as a server's address."""

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner.shared(self.pool, *self.new_transport(), self.home.db)

    @property
    def transport(self) -> Transport:
        return self._scanner.transport

    @contextmanager
    def reserve(self, claim: Claim) -> Iterator[ReservedDevice]:
        search = Search(self.pool, self._scanner, claim.only)
        with (
            hold(self.home, claim, search, self.pool.wait_timeout_s, recheck=search) as lease,
            self._minding_health(lease.device),
        ):
            reserved = self._take(lease, search.seen[lease.device])
            self._output = reserved.output
            with reserved.in_use():
                yield reserved

    def devices(self) -> list[DeviceState]:
        seen, held = self._scanner.scan(), leases.active(self.home.db)
        return [_state(each, held.get(each.id)) for each in seen]

    def missing_setup(self) -> list[str]:
        try:
            return [] if self._scanner.scan(hurry=True) else [self.transport.none_listed]
        except TransportError as error:
            return [str(error)]

    def capacity(self) -> int:
        try:
            return max(len(usable_of(self._scanner.scan(hurry=True))), 1)
        except TransportError:
            return 1

    def checkup(self) -> Iterator[Finding]:
        if not (seen := self._scanner.scan()):
            subject = f"{self.pool.noun}s"
            yield Finding(subject=subject, status="problem", detail=self.transport.none_listed)
        held = leases.active(self.home.db)
        for each in seen:
            shell = self.transport.shell(each.address)
            yield from check_device(self.pool, shell, each, held.get(each.id))

    def trial(self, try_lap: TryLap) -> Iterator[Finding]:
        for each in [] if self.missing_setup() else self.devices():
            if each.state in TRIED:
                yield from try_device(self.pool, each.id, try_lap)

    def raw_output(self) -> str:
        return "\n".join(self._output)

    def private_words(self) -> list[str]:
        seen = units.statuses(self.home.db, self.pool.name)
        names = (word for each in seen for word in (each.id, each.address))
        return [*names, *self.transport.expected, *self.transport.private_words()]

    def copy_ahead(self, workloads: Sequence[Workload]) -> None:
        if self.pool.copy_ahead:
            with suppress(TransportError):
                seen, held = self._scanner.scan(hurry=True), leases.active(self.home.db)
                idle = [each for each in seen if each.state in _IDLE and each.id not in held]
                shells = {each.id: self.transport.shell(each.address) for each in idle}
                copy_to_devices(self.pool, self.home, shells, workloads)

    def _take(self, lease: Lease, status: Sighting) -> ReservedDevice:
        pool, shell = self.pool, self.transport.shell(status.address)
        identity = shell.become_root() if pool.root else shell.identify()
        if pool.root and not identity.root:
            raise lab_fault(["root"], pool)
        if identity.boot != status.boot:
            raise NotReadyError(f"{status.address} has just restarted.")
        if not identity.boot and identity.device.id != lease.device:
            other = f"{pool.noun}, {identity.device.id}"
            raise NotReadyError(f"{status.address} is now another {other}.")
        return ReservedDevice(pool, self.home.db, shell, identity, lease, status)

    @contextmanager
    def _minding_health(self, device: str) -> Iterator[None]:
        try:
            yield
        except DeviceError as error:
            if not isinstance(error, _NOT_THE_DEVICES_FAULT):
                self._record(device, str(error))
            raise
        self._record(device, None)

    def _record(self, device: str, failure: str | None) -> None:
        with self.home.db.write() as connection:
            unit, rules = units.unit(connection, device), self.pool.health
            health = rules.after_failure(unit.health, failure, time.time()) if failure else Health()
            units.save_unit(connection, unit.but(health=health))


def _state(status: Sighting, lease: Lease | None) -> DeviceState:
    state = DeviceState(**dict(status))
    if lease is None:
        return state
    # A job's lease is renewed for as long as it needs, so its expiry tells nothing.
    ends_in_s = lease.expires_at - time.time() if lease.by_hand else None
    return state.but(state="leased", holder=lease.holder, ready_in_s=ends_in_s)
