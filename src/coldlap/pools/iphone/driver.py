"""Leases the iPhones that are attached to this Mac, and runs laps on them."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.finding import Finding, assumption
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim, Lease
from coldlap.core.pool import Device
from coldlap.core.words import span
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.pools.base import DeviceState, Driver, TryLap, resting_state
from coldlap.pools.iphone.launch import (
    SCRIPT,
    about_the_phone,
    app_of,
    read_launch,
    variables,
    without_identity,
    work_key,
)
from coldlap.pools.iphone.settings import Settings
from coldlap.pools.iphone.tools import TOOL, IPhone, battery_of, known_iphones
from coldlap.system.child import run_command

_STAGING_S = 900


@dataclass
class ReservedIPhone:
    pool: Settings
    device: Device
    lease: Lease
    scratch: Path
    output: str = ""
    """What the latest launch printed."""

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        for slot, workload in enumerate(batch):
            self.output = self._launch(workload)
            yield read_launch(self.output, workload, self.pool.cooldown).but(slot=slot)

    def _launch(self, workload: Workload) -> str:
        pool, app, work = self.pool, app_of(workload.build), self.scratch / work_key(workload)
        (plan := work.with_suffix(".xctestrun")).write_bytes(app.xctestrun)
        env = variables(workload, pool.cooldown, pool.lap_timeout_s) | {
            "UDID": self.device.id,
            "WORK": str(work),
            "APP": str(app.path),
            "XCTESTRUN": str(plan),
            "SIGN": pool.signing_identity,
        }
        before_s = _STAGING_S + pool.cooldown.max_wait_s + pool.cooldown.blind_rest_s
        return run_command(["bash", SCRIPT], before_s + pool.lap_timeout_s, env=env).output


class PoolDriver(Driver[Settings]):
    _reserved: ReservedIPhone | None = None

    @contextmanager
    def reserve(self, claim: Claim) -> Iterator[ReservedIPhone]:
        phones = {phone.udid: phone for phone in self._usable()}

        def find_candidates() -> list[Candidate]:
            return [
                Candidate(each.id, each.state == "ready", each.reason, each.ready_in_s)
                for each in self.devices()
                if each.id in phones
            ]

        with (
            hold(self.home, claim, find_candidates, self.pool.wait_timeout_s) as lease,
            TemporaryDirectory(prefix="coldlap-") as scratch,
        ):
            device = phones[lease.device].device
            self._reserved = ReservedIPhone(self.pool, device, lease, Path(scratch))
            yield self._reserved

    def devices(self) -> list[DeviceState]:
        return [self._state(phone) for phone in self._phones()] if _has_xcode() else []

    def missing_setup(self) -> list[str]:
        try:
            self._usable()
        except ColdlapError as error:
            return [str(error)]
        return []

    def capacity(self) -> int:
        return 1 if self.missing_setup() else len(self._usable())

    def checkup(self) -> Iterator[Finding]:
        if missing := self.missing_setup():
            yield Finding(subject=self.pool.name, status="problem", detail=missing[0])
            return
        for each in self.devices():
            subject = f"{each.product} {each.id}"
            if each.state == "unavailable":
                yield Finding(subject=subject, status="warning", detail=f"Unusable: {each.reason}.")
            elif (battery_c := each.conditions.battery_c) is not None:
                yield Finding(subject=subject, status="ok", detail=f"Battery at {battery_c} °C.")
            else:
                rest = span(self.pool.cooldown.blind_rest_s)
                detail = f"No temperature, so each lap rests {rest}. Put {TOOL} on PATH to read it."
                yield Finding(subject=subject, status="warning", detail=detail)

    def trial(self, try_lap: TryLap) -> Iterator[Finding]:
        """Makes one launch, which tries the signing, the install and the tests."""
        tried = try_lap()
        claim = "The app installs and runs once it is signed again with a program."
        detail = tried.error or f"A launch gave {len(tried.laps[0].samples_ms)} timings."
        subject, held = f"{self.pool.name} launch", not tried.error
        yield assumption(subject, claim, held, detail, tried.raw, needed=True)
        if held:
            yield from about_the_phone(self.pool.name, tried, self.home.db)

    def raw_output(self) -> str:
        return without_identity(self._reserved.output) if self._reserved else ""

    def private_words(self) -> list[str]:
        words = [self.pool.signing_identity.partition(":")[2], *(self.pool.udids or ())]
        with suppress(ColdlapError):
            for phone in known_iphones() if _has_xcode() else ():
                words += [phone.udid, phone.serial_number, phone.name]
        return words

    def _phones(self) -> list[IPhone]:
        pool = self.pool
        alike = [p for p in known_iphones() if p.marketing_name.lower() == pool.model.lower()]
        return [phone for phone in alike if pool.udids is None or phone.udid in pool.udids]

    def _usable(self) -> list[IPhone]:
        name = self.pool.name
        if not _has_xcode():
            raise InputError(f"The pool {name} needs a Mac with Xcode, and there is no xcodebuild.")
        if usable := [phone for phone in self._phones() if not phone.trouble]:
            return usable
        known = "; ".join(
            f"{p.marketing_name} {p.udid}" + (f" ({p.trouble})" if p.trouble else "")
            for p in known_iphones()
        )
        raise InputError(
            f"The pool {name} has no usable {self.pool.model}. This Mac knows: {known or 'none'}. "
            "Attach one, or change model or udids in the pool's file."
        )

    def _state(self, phone: IPhone) -> DeviceState:
        device = phone.device
        row = DeviceState(
            id=device.id,
            pool=self.pool.name,
            product=device.product,
            simulated=device.simulated,
            state="ready",
        )
        if phone.trouble:
            return row.but(state="unavailable", reason=phone.trouble)
        return resting_state(row, self.pool.cooldown, self.home.db, lambda: battery_of(device.id))


def _has_xcode() -> bool:
    return bool(shutil.which("xcodebuild") and shutil.which("xcrun"))
