"""The driver of devices whose shell this machine reaches itself, through adb or SSH."""

import logging
import math
import re
import time
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar, get_args

from coldlap.core.device import DeviceState, Health, Sighting
from coldlap.core.errors import (
    AbsentError,
    DeviceError,
    InputError,
    LeaseLostError,
    ProgramError,
    StoreError,
    WaitExpiredError,
)
from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lease import Claim, Lease
from coldlap.core.pool import Architecture
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.leases.readiness import EVERY_SENSOR, gauge_of
from coldlap.pools.base import Driver, TryLap
from coldlap.pools.shell.batch import DeviceFile, files_for
from coldlap.pools.shell.checkup import TRIED, check_device, try_device
from coldlap.pools.shell.reserved import ReservedDevice
from coldlap.pools.shell.scan import Scanner
from coldlap.pools.shell.settings import AttachedPool
from coldlap.pools.shell.staging import Staging
from coldlap.pools.shell.transcript import NotReadyError
from coldlap.pools.shell.transport import Transport, TransportError
from coldlap.store import devices, leases

log = logging.getLogger(__name__)

P = TypeVar("P", bound=AttachedPool)

_IDLE = ("ready", "cooling")
_NOT_THE_DEVICES_FAULT = (StoreError, LeaseLostError, NotReadyError, TransportError)
_COPYING = Claim(holder="copying files", scheduled=True)


class AttachedDriver(Driver[P]):
    _output: Sequence[str] = ()

    @abstractmethod
    def new_transport(self) -> Transport: ...

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner.shared(self.pool, self.new_transport(), self.home.db)

    @property
    def transport(self) -> Transport:
        return self._scanner.transport

    @contextmanager
    def reserve(self, claim: Claim) -> Iterator[ReservedDevice]:
        search = _Search(self.pool, self._scanner, claim.only)
        with hold(self.home, claim, search, self.pool.wait_timeout_s, recheck=search) as lease:
            try:
                reserved = self._take(lease, search.seen[lease.device])
                self._output = reserved.output
                with reserved.in_use():
                    yield reserved
            except DeviceError as error:
                if not isinstance(error, _NOT_THE_DEVICES_FAULT):
                    self._record_health(lease.device, str(error))
                raise
            self._record_health(lease.device, None)

    def devices(self) -> list[DeviceState]:
        seen, held = self._scanner.scan(), leases.active(self.home.db)
        return [DeviceState(**dict(each)).under(held.get(each.id)) for each in seen]

    def architecture(self) -> Architecture:
        """Asks the devices. An absent one counts as it last answered, so a job can wait for it."""
        pool, seen = self.pool, self._scanner.scan(hurry=True)
        here = [each for each in seen if each.state != "unavailable"]
        found = {each.architecture: each.id for each in here or seen if each.architecture}
        if not found:
            reasons = " ".join(f"{each.id}: {each.reason}." for each in seen)
            raise DeviceError(f"No {pool.noun} of {pool.name} can be used. {reasons}")
        known: list[Architecture] = [each for each in get_args(Architecture) if each in found]
        for name in found.keys() - known:
            raise InputError(
                f"{found[name]} in the pool {pool.name} is {name}, which is "
                f"{'a 32-bit kernel' if re.match(r'arm|i.86', name) else 'another architecture'}. "
                "ExecuTorch's releases need a 64-bit system on aarch64 or x86_64. Install one, "
                "leave the device out of the pool, or build a runtime for it yourself."
            )
        if known[1:]:
            which = " and ".join(f"{found[each]} is {each}" for each in known)
            raise InputError(
                f"In the pool {pool.name}, {which}. A pool's {pool.noun}s must be all aarch64 or "
                "all x86_64. Give each kind its own pool."
            )
        return known[0]

    def missing_setup(self) -> list[str]:
        try:
            return [] if self._scanner.scan(hurry=True) else [self.transport.none_listed]
        except TransportError as error:
            return [str(error)]

    def capacity(self) -> int:
        try:
            return sum(each.state != "unavailable" for each in self._scanner.scan(hurry=True)) or 1
        except TransportError:
            return 1

    def checkup(self) -> Iterator[Finding]:
        if not (seen := self._scanner.scan()):
            subject = f"{self.pool.noun}s"
            yield Finding(subject=subject, status="problem", detail=self.transport.none_listed)
        held = leases.active(self.home.db)
        for each in seen:
            shell = self.transport.shell(each.address)
            yield from check_device(self.pool, shell, each.under(held.get(each.id)))

    def trial(self, try_lap: TryLap) -> Iterator[Finding]:
        for each in [] if self.missing_setup() else self.devices():
            if each.state in TRIED:
                yield from try_device(self.pool, each.id, try_lap)

    def raw_output(self) -> str:
        return "\n".join(self._output)

    def private_words(self) -> list[str]:
        seen = devices.sightings(self.home.db, self.pool.name)
        names = (word for each in seen for word in (each.id, each.address))
        return [*names, *self.transport.expected, *self.transport.private_words()]

    def copy_ahead(self, workloads: Sequence[Workload]) -> None:
        if not self.pool.copy_ahead:
            return
        files: dict[DeviceFile, None] = {}
        for workload in workloads:
            with suppress(ProgramError):  # Its job has failed for that reason already.
                files |= dict.fromkeys(files_for(self.pool.system, workload))
        with suppress(TransportError), ThreadPoolExecutor() as threads:
            seen, held = self._scanner.scan(hurry=True), leases.active(self.home.db)
            idle = [each for each in seen if each.state in _IDLE and each.id not in held]
            list(threads.map(lambda each: self._copy_to(each, list(files)), idle))

    def _copy_to(self, device: Sighting, files: list[DeviceFile]) -> None:
        """Copies files to a device, unless that would evict others or anyone is waiting for it."""
        staging = Staging(self.pool, self.transport.shell(device.address))
        try:
            storage = staging.storage()
            size = sum(file.size for file in storage.missing(files))
            if 0 < size <= storage.free_bytes - self.pool.keep_free_mb * 1e6:
                with hold(self.home, _COPYING, lambda: [Candidate(device.id, ready=True)], 0):
                    staging.stage(files)
        except WaitExpiredError:
            pass
        except DeviceError as error:
            log.info("%s gets this run's files when it needs them: %s", device.id, error)

    def _take(self, lease: Lease, seen: Sighting) -> ReservedDevice:
        pool, shell = self.pool, self.transport.shell(seen.address)
        identity = shell.become_root() if pool.root else shell.identify()
        if pool.root and not identity.root:
            raise DeviceError(f"The {pool.noun} is refused: {pool.without_root}.")
        if identity.boot != seen.boot:
            raise NotReadyError(f"{seen.address} has just restarted.")
        if not identity.boot and identity.device.id != lease.device:
            raise NotReadyError(f"{seen.address} is now another {pool.noun}, {identity.device.id}.")
        return ReservedDevice(pool, self.home.db, shell, identity, lease, seen)

    def _record_health(self, device: str, failure: str | None) -> None:
        with self.home.db.write() as connection:
            past, rules = devices.history(connection, device), self.pool.health
            health = rules.after_failure(past.health, failure, time.time()) if failure else Health()
            devices.save_history(connection, past.but(health=health))


class _Search:
    """Offers one claim the devices that could serve it, and gives up if waiting cannot help."""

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
        if usable := [each for each in self.seen.values() if each.state != "unavailable"]:
            self._hopeful_at, self._said = time.monotonic(), ""
        elif time.monotonic() - self._hopeful_at >= self._pool.absent_timeout_s:
            raise AbsentError(f"No {self._pool.noun} can be used. {reason or none_listed}")
        elif self._said != (reason := reason or none_listed):
            log.info("%s", reason)
            self._said = reason
        ready = TRIED if self._only else ("ready",)
        return [
            Candidate(each.id, each.state in ready, each.reason, each.ready_in_s)
            for each in sorted(usable, key=_preference)
        ]


def _preference(seen: Sighting) -> tuple[bool, float, float]:
    """Sorts the coolest ready device first, and then the one that will be ready soonest."""
    gauge = gauge_of(seen.conditions, EVERY_SENSOR)
    soon = math.inf if seen.ready_in_s is None else seen.ready_in_s
    return seen.state == "set_aside", soon, gauge.celsius if gauge else math.inf
