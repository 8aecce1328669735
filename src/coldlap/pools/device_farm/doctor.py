"""What `doctor --pool` reads from a Device Farm account, and what `--spend` tries on it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

from coldlap.core.errors import ColdlapError
from coldlap.core.finding import Finding, assumption
from coldlap.core.lap import Lap
from coldlap.core.words import counted
from coldlap.pools.base import Tried, TryLap
from coldlap.pools.device_farm.account import Account
from coldlap.pools.device_farm.budget import (
    PROJECT_CAP_VARIABLE,
    caps_of,
    needed_minutes,
    project_cap,
    split,
    tightest,
)
from coldlap.pools.device_farm.client import Execution
from coldlap.pools.device_farm.settings import (
    MOST_TIMEOUT_MINUTES,
    PROJECT_VARIABLE,
    SETUP_MINUTES,
    FromAddedBundle,
    Settings,
)
from coldlap.pools.iphone.launch import about_the_phone
from coldlap.store import farm as ledger
from coldlap.store.database import Database
from coldlap.store.farm import Booking

_Outcome = tuple[Literal["ok", "warning", "problem"], str]


def checkup(account: Account, db: Database) -> Iterator[Finding]:
    """Checks the account by reading. It stops if the credentials or the project are missing."""
    checks: dict[str, Callable[[Account], _Outcome]] = {
        "credentials": _credentials,
        "project": _project,
        "pool": _pool,
        "quota": _quota,
        "budget": partial(_budget, db=db),
        "runs": partial(_runs, db=db),
    }
    for topic, check in checks.items():
        try:
            status, detail = check(account)
        except ColdlapError as error:
            status, detail = "problem", str(error)
        yield Finding(subject=f"{account.pool.name} {topic}", status=status, detail=detail)
        if status == "problem" and topic in ("credentials", "project"):
            return


def try_pool(account: Account, db: Database, try_lap: TryLap) -> Iterator[Finding]:
    """Makes a paid run, and says which assumptions about the service held."""
    pool = account.pool
    if pool.platform == "ios":
        # If an added bundle runs, so does the app's own, and one run has settled both.
        added = try_lap(pool=FromAddedBundle(**dict(pool)))
        tried = try_lap() if added.error else added
        yield _ran(pool, tried, "The app installs with a program added after AWS has signed it.")
        if not tried.error:
            claim = "Device Farm signs an added test bundle, so two runtimes can share a run."
            detail = f"{added.error} Compare runtimes on a desk." if added.error else ""
            yield assumption(f"{pool.name} bundles", claim, not added.error, detail, added.raw)
            yield from about_the_phone(pool.name, tried, db)
    else:
        tried = try_lap()
        script = "the lap script as root" if pool.root else "the lap script"
        yield _ran(pool, tried, f"A run of type {pool.test} is taken and runs {script}.")
    if tried.laps and (booking := ledger.latest(db, pool.name)):
        yield from _about_the_run(account, booking, tried.laps)


def _credentials(account: Account) -> _Outcome:
    number = account.limits.get("awsAccountNumber", "(not named)")
    return "ok", f"AWS account {number}{' (simulated)' if account.client.simulated else ''}."


def _project(account: Account) -> _Outcome:
    if account.pool.project_name:
        return "ok", account.project
    names = ", ".join(project.name for project in account.projects)
    choice = f"one of: {names}" if names else "a project that you create in the AWS console"
    return "problem", f"None is chosen. Set {PROJECT_VARIABLE} to {choice}."


def _pool(account: Account) -> _Outcome:
    targets = account.targets()
    phone = targets[0].phone
    units = counted(len(targets), "private unit") if account.pool.private else "Public units"
    found = f"{units} of {phone.product}, {phone.system}."
    if any(target.in_service for target in targets):
        return "ok", found
    return "warning", f"{found} None is in service; try later."


def _quota(account: Account) -> _Outcome:
    limits, pool = account.limits, account.pool
    most = limits.get("maxJobTimeoutMinutes", MOST_TIMEOUT_MINUTES)
    slots = limits.get("unmeteredDevices", {}).get(pool.platform.upper(), 0)
    trial = limits.get("trialMinutes", {}).get("remaining", 0)
    detail = f"{most} minutes a run, {counted(slots, 'unmetered slot')}, {trial:g} trial minutes."
    if pool.unmetered and not slots and not pool.private:
        return "problem", f"{detail} Buy a slot, or remove unmetered from the pool's file."
    if slots and not pool.unmetered and not pool.private:
        return "warning", f"{detail} Runs are metered until the pool's file has 'unmetered: true'."
    if most < MOST_TIMEOUT_MINUTES:
        return "warning", f"{detail} A longer one is refused; keep budget.minutes_per_run below it."
    return "ok", detail


def _budget(account: Account, db: Database) -> _Outcome:
    pool, budget = account.pool, account.pool.budget
    with db.read() as connection:
        caps = caps_of(pool, connection, project=account.project)
    used = [f"{cap.used_minutes:.0f} of the {cap.minutes:g} in {cap.setting}" for cap in caps[1:]]
    detail = (
        f"Device minutes used or booked today: {', and '.join(used)}. "
        f"A run may take {budget.minutes_per_run:g}."
    )
    parts, cap = split(pool.sampling.min_laps, budget.lap_minutes), tightest(caps)
    if needed_minutes(parts, budget.lap_minutes) > cap.left_minutes:
        return "warning", f"{detail} No job fits now; raise {cap.setting}."
    if pool.metered and project_cap() is None:
        detail += f" To cap all the project's pools together, set {PROJECT_CAP_VARIABLE}."
    return "ok", detail


def _runs(account: Account, db: Database) -> _Outcome:
    if ways := sorted({each.next_step for each in ledger.abandoned(db, account.pool.name)}):
        return "warning", f"A crash left paid laps unread. To read them, {'; '.join(ways)}."
    return "ok", "No crash has left a run behind."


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
