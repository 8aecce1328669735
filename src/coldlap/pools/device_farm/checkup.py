"""What `doctor` says about a Device Farm account. It only reads."""

from collections.abc import Callable, Iterator
from typing import Literal

from coldlap.core.errors import ColdlapError
from coldlap.core.finding import Finding
from coldlap.core.words import counted
from coldlap.pools.device_farm.account import Account
from coldlap.pools.device_farm.budget import MOST_TIMEOUT_MINUTES, needed_minutes, split, tightest
from coldlap.pools.device_farm.caps import PROJECT_CAP_VARIABLE, caps_of, project_cap
from coldlap.pools.device_farm.settings import PROJECT_VARIABLE
from coldlap.store import farm as ledger
from coldlap.store.database import Database

Said = tuple[Literal["ok", "warning", "problem"], str]


def checkup(account: Account, db: Database) -> Iterator[Finding]:
    """Stops at missing credentials or a missing project, which all later checks need."""
    checks: dict[str, Callable[[], Said]] = {
        "credentials": lambda: _credentials(account),
        "project": lambda: _project(account),
        "pool": lambda: _pool(account),
        "quota": lambda: _quota(account),
        "budget": lambda: _budget(account, db),
        "runs": lambda: _runs(account, db),
    }
    for topic, check in checks.items():
        subject = f"{account.pool.name} {topic}"
        try:
            status, detail = check()
        except ColdlapError as error:
            status, detail = "problem", str(error)
        yield Finding(subject=subject, status=status, detail=detail)
        if status == "problem" and topic in ("credentials", "project"):
            return


def _credentials(account: Account) -> Said:
    number = account.limits.get("awsAccountNumber", "(not named)")
    return "ok", f"AWS account {number}{' (simulated)' if account.client.simulated else ''}."


def _project(account: Account) -> Said:
    if account.pool.project_name:
        return "ok", account.project
    names = ", ".join(project.name for project in account.projects)
    choice = f"one of: {names}" if names else "a project that you create in the AWS console"
    return "problem", f"None is chosen. Set {PROJECT_VARIABLE} to {choice}."


def _pool(account: Account) -> Said:
    targets = account.targets()
    phone = targets[0].phone
    units = counted(len(targets), "private unit") if account.pool.private else "Public units"
    found = f"{units} of {phone.product}, {phone.system}."
    if any(target.in_service for target in targets):
        return "ok", found
    return "warning", f"{found} None is in service; try later."


def _quota(account: Account) -> Said:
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


def _budget(account: Account, db: Database) -> Said:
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


def _runs(account: Account, db: Database) -> Said:
    if ways := sorted({each.next_step for each in ledger.abandoned(db, account.pool.name)}):
        return "warning", f"A crash left paid laps unread. To read them, {'; '.join(ways)}."
    return "ok", "No crash has left a run behind."
