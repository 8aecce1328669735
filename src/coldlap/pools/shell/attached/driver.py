"""Reserves the devices that a transport reaches."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar

from coldlap.core.errors import DeviceError, LeaseLostError, StoreError
from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lease import Claim, Lease
from coldlap.core.unit import Health, UnitStatus
from coldlap.leases.hold import hold
from coldlap.pools.base import DeviceState, Driver, TryLap
from coldlap.pools.shell.attached.checkup import TRIED, check_device
from coldlap.pools.shell.attached.copy_ahead import copy_to_devices
from coldlap.pools.shell.attached.reserved import ReservedDevice
from coldlap.pools.shell.attached.scan import Scanner
from coldlap.pools.shell.attached.search import Search, usable_of
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.attached.transport import Transport, TransportError
from coldlap.pools.shell.attached.trial import try_device
from coldlap.pools.shell.faults import NotReadyError, lab_fault
from coldlap.store import leases, units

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

    def _take(self, lease: Lease, status: UnitStatus) -> ReservedDevice:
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


def _state(status: UnitStatus, lease: Lease | None) -> DeviceState:
    state = DeviceState(**dict(status))
    if lease is None:
        return state
    # A job's lease is renewed for as long as it needs, so its expiry tells nothing.
    ends_in_s = lease.expires_at - time.time() if lease.by_hand else None
    return state.but(state="leased", holder=lease.holder, ready_in_s=ends_in_s)
