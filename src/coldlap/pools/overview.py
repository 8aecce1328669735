"""The devices of several pools at once, and leases on them by hand."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from coldlap.core.base import Record
from coldlap.core.errors import ColdlapError, InputError, WaitExpiredError, unknown
from coldlap.core.lease import Claim, Lease, Waiter
from coldlap.leases.hold import wait_for
from coldlap.leases.queue import Candidate
from coldlap.pools.base import DeviceState, Driver, Offer
from coldlap.store import leases
from coldlap.store.devices import sightings
from coldlap.store.home import Home


class Overview(Record):
    devices: list[DeviceState]
    waiting: list[Waiter]
    account: list[Offer]
    problems: dict[str, str]
    """By pool: why it shows no device."""


def overview(home: Home, drivers: Sequence[Driver[Any]], *, account: bool = True) -> Overview:
    """Asks all pools at once, so that one that fails or is slow does not hide the others."""
    devices: dict[str, list[DeviceState]] = {driver.pool.name: [] for driver in drivers}
    offers: list[Offer] = []
    problems: dict[str, str] = {}

    def look(driver: Driver[Any]) -> None:
        name = driver.pool.name
        try:
            offers.extend(driver.inventory() if account else ())
            devices[name] = driver.devices()
            if not devices[name] and (missing := driver.missing_setup()):
                problems[name] = " ".join(missing)
        except ColdlapError as error:
            problems[name] = str(error)

    with ThreadPoolExecutor(max(len(drivers), 1)) as threads:
        list(threads.map(look, drivers))
    return Overview(
        devices=[each for found in devices.values() for each in found],
        waiting=leases.waiting(home.db),
        account=sorted(set(offers), key=lambda offer: (offer.kind, offer.name, offer.id)),
        problems=dict(sorted(problems.items())),
    )


def pool_of(home: Home, device: str | None, pools: Collection[str]) -> str:
    seen = [each for each in sightings(home.db) if each.id == device and each.pool in pools]
    if not seen:
        raise InputError("Name the pool with --pool. `coldlap devices` lists each pool's devices.")
    return max(seen, key=lambda each: each.at).pool


def reserve_by_hand(
    driver: Driver[Any], device: str | None, holder: str, duration_s: float, timeout_s: float
) -> Lease:
    """Queues like a job, but takes a warm or ailing device too: a person may want to mend it."""
    found = {each.id: each for each in driver.devices() if each.leasable}
    if not found:
        why = (
            " ".join(driver.missing_setup())
            or "Its service assigns the devices, so none can be reserved."
        )
        raise InputError(f"The pool {driver.pool.name} has no device to lease. {why}")
    if device and device not in found:
        raise unknown(f"device of {driver.pool.name}", device, found)

    def find_candidates() -> list[Candidate]:
        if device:
            return [Candidate(device, ready=True)]
        states = sorted(driver.devices(), key=lambda each: each.state != "ready")
        if not (usable := [each for each in states if each.state != "unavailable"]):
            reasons = " ".join(f"{each.id}: {each.reason}." for each in states)
            raise WaitExpiredError(f"No device of {driver.pool.name} can be used. {reasons}")
        return [Candidate(each.id, ready=True) for each in usable]

    claim = Claim(holder=holder)
    return wait_for(driver.home.db, claim, find_candidates, timeout_s, duration_s, by_hand=True)
