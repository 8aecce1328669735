"""Reserves the Android phones on an adb server."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property

from coldlap.core.errors import DeviceError, LeaseLostError, StoreError
from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lease import Claim, Lease
from coldlap.core.unit import Health, UnitStatus
from coldlap.leases.hold import hold
from coldlap.pools.adb.checkup import TRIED, check_phone
from coldlap.pools.adb.copy_ahead import copy_to_phones
from coldlap.pools.adb.phone import Phone
from coldlap.pools.adb.reserved import ReservedPhone
from coldlap.pools.adb.root import become_root, identify
from coldlap.pools.adb.scan import Scanner
from coldlap.pools.adb.search import Search, no_phones, usable_of
from coldlap.pools.adb.server import Server, ServerError
from coldlap.pools.adb.settings import Settings
from coldlap.pools.adb.trial import try_phone
from coldlap.pools.base import DeviceState, Driver
from coldlap.pools.shell.faults import NotReadyError
from coldlap.store import leases, units

_IDLE = ("ready", "cooling")
_NOT_THE_PHONES_FAULT = (StoreError, LeaseLostError, NotReadyError, ServerError)


class PoolDriver(Driver[Settings]):
    @cached_property
    def _server(self) -> Server:
        return Server(self.pool.server, self.pool.call_timeout_s)

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner.shared(self.pool, self._server, self.home.db)

    @contextmanager
    def reserve(self, claim: Claim, only: str | None = None) -> Iterator[ReservedPhone]:
        """`only` names the one unit that the doctor wants, even if it is set aside."""
        search = Search(self.pool, self._scanner, only)
        with (
            hold(self.home, claim, search, self.pool.wait_timeout_s, recheck=search) as lease,
            self._minding_health(lease.device),
            closing(self._take(lease, search.seen[lease.device])) as reserved,
        ):
            yield reserved

    def devices(self) -> list[DeviceState]:
        seen, held = self._scanner.scan(), leases.active(self.home.db)
        return [_state(each, held.get(each.id)) for each in seen]

    def missing_setup(self) -> list[str]:
        try:
            return [] if self._scanner.scan(hurry=True) else [no_phones(self.pool)]
        except ServerError as error:
            return [str(error)]

    def capacity(self) -> int:
        try:
            return max(len(usable_of(self._scanner.scan(hurry=True))), 1)
        except ServerError:
            return 1

    def checkup(self) -> Iterator[Finding]:
        try:
            seen = self._scanner.scan()
        except ServerError as error:
            yield Finding(subject="adb", status="problem", detail=str(error))
            return
        yield Finding(
            subject="adb", status="ok", detail=f"A server answers at {self._server.name}."
        )
        if not seen:
            yield Finding(subject="phones", status="problem", detail=no_phones(self.pool))
        held = leases.active(self.home.db)
        for each in seen:
            phone = Phone(self._server, each.address)
            yield from check_phone(self.pool, self.home, phone, each, held.get(each.id))

    def trial(self, workload: Workload) -> Iterator[Finding]:
        for each in [] if self.missing_setup() else self.devices():
            if each.state in TRIED:
                reservation = self.reserve(Claim(holder="coldlap doctor"), only=each.id)
                yield from try_phone(reservation, each.id, workload, self.home)

    def copy_ahead(self, workloads: Sequence[Workload]) -> None:
        if self.pool.copy_ahead:
            with suppress(ServerError):
                seen, held = self._scanner.scan(hurry=True), leases.active(self.home.db)
                idle = [each for each in seen if each.state in _IDLE and each.id not in held]
                copy_to_phones(self.pool, self.home, self._server, idle, workloads)

    def _take(self, lease: Lease, status: UnitStatus) -> ReservedPhone:
        phone = Phone(self._server, status.address)
        device = (become_root(phone) if self.pool.root else identify(phone)).device
        if device.id != lease.device:
            raise NotReadyError(f"{status.address} is now another phone, {device.id}.")
        return ReservedPhone(self.pool, self.home.db, phone, device, lease, status)

    @contextmanager
    def _minding_health(self, device: str) -> Iterator[None]:
        try:
            yield
        except DeviceError as error:
            if not isinstance(error, _NOT_THE_PHONES_FAULT):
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
