"""The caps on a pool's device minutes, and how much of each is used."""

import os

from pydantic import NonNegativeFloat, TypeAdapter, ValidationError
from sqlalchemy import Connection

from coldlap.core.errors import InputError
from coldlap.pools.device_farm.budget import Cap
from coldlap.pools.device_farm.settings import Settings
from coldlap.store import farm as ledger

PROJECT_CAP_VARIABLE = "COLDLAP_FARM_MINUTES_PER_DAY"


def caps_of(
    pool: Settings, connection: Connection, run: str | None = None, project: str | None = None
) -> list[Cap]:
    """Without the project's ARN, which only AWS knows, the minutes of all projects count."""
    spent = ledger.spent(connection, pool.name, run)
    caps = [
        Cap("budget.minutes_per_run", pool.budget.minutes_per_run, spent.run_minutes),
        Cap("budget.minutes_per_day", pool.budget.minutes_per_day, spent.day_minutes),
    ]
    if pool.metered and (minutes := project_cap()) is not None:
        caps.append(Cap(PROJECT_CAP_VARIABLE, minutes, ledger.metered_today(connection, project)))
    return caps


def project_cap() -> float | None:
    """The metered minutes that all the pools of a project may take together in a day."""
    text = os.environ.get(PROJECT_CAP_VARIABLE, "").strip()
    try:
        return TypeAdapter(NonNegativeFloat).validate_python(text) if text else None
    except ValidationError:
        raise InputError(
            f"{PROJECT_CAP_VARIABLE} is {text!r}. Give a number of minutes, such as 300."
        ) from None
