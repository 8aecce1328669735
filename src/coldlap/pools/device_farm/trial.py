"""The paid run of `doctor --pool --spend`, and the assumptions that it puts to the test."""

from collections.abc import Iterator, Sequence

from coldlap.core.finding import Finding, assumption
from coldlap.core.lap import Lap
from coldlap.pools.base import Tried, TryLap
from coldlap.pools.device_farm.account import Account
from coldlap.pools.device_farm.answers import Execution
from coldlap.pools.device_farm.budget import SETUP_MINUTES
from coldlap.pools.device_farm.settings import FromAddedBundle, Settings
from coldlap.pools.iphone.trial import about_the_phone
from coldlap.store import farm as ledger
from coldlap.store.database import Database
from coldlap.store.farm import Booking


def try_pool(account: Account, db: Database, try_lap: TryLap) -> Iterator[Finding]:
    pool = account.pool
    if pool.platform == "ios":
        # If an added bundle runs, so does the app's own, and one run has settled both.
        added = try_lap(pool=FromAddedBundle(**dict(pool)))
        tried = try_lap() if added.error else added
        yield _ran(pool, tried, "The app installs with a program added after AWS has signed it.")
        if not tried.error:
            claim = "Device Farm signs an added test bundle, so two runtimes can share a run."
            detail = added.error and f"{added.error} Compare runtimes on a desk."
            yield assumption(
                f"{pool.name} bundles", claim, not added.error, detail or "", added.raw
            )
            yield from about_the_phone(pool.name, tried, db)
    else:
        tried = try_lap()
        root = " as root" * pool.root
        yield _ran(
            pool, tried, f"A run of type {pool.test} is taken and runs the lap script{root}."
        )
    if tried.laps and (booking := ledger.latest(db, pool.name)):
        yield from _about_the_run(account, booking, tried.laps)


def _ran(pool: Settings, tried: Tried, claim: str) -> Finding:
    remarks = [f"It was marked: {mark}." for lap in tried.laps[-1:] for mark in lap.marks]
    detail = " ".join(["A lap came back.", *remarks])
    if tried.error:
        detail = f"{tried.error} The last table of docs/device-farm.md says what to try."
    found = assumption(f"{pool.name} run", claim, not tried.error, detail, tried.raw, needed=True)
    return found.but(status="warning") if remarks and not tried.error else found


def _about_the_run(account: Account, booking: Booking, laps: Sequence[Lap]) -> Iterator[Finding]:
    pool = account.pool
    runs = account.client.every(Execution, "list_runs", "runs", arn=booking.project)
    listed = any(run.name == booking.name for run in runs)
    detail = "" if listed else "After a lost answer, look in the AWS console before you resume."
    yield assumption(f"{pool.name} listing", "A run is found by its name.", listed, detail)

    claim = f"A run takes at most {SETUP_MINUTES} minutes besides its laps."
    if booking.metered_minutes is None:
        yield assumption(f"{pool.name} minutes", claim, None, "AWS gave none. Check again later.")
        return
    besides = booking.minutes - sum(lap.duration_s + lap.waited_s for lap in laps) / 60
    held, detail = besides <= SETUP_MINUTES, f"This one took {besides:.1f}."
    mend = "" if held else " Leave that much room in the caps for each run."
    yield assumption(f"{pool.name} minutes", claim, held, detail + mend)
    if not pool.metered:
        detail = f"AWS metered {booking.metered_minutes:g} minutes."
        mend = " Check the account's subscriptions." if booking.metered_minutes else ""
        claim = "This pool is not paid by the minute."
        yield assumption(f"{pool.name} billing", claim, not mend, detail + mend)
