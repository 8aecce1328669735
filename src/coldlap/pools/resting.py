"""The state of a unit whose cooling is not learnt: an iPhone, or a private unit in a cloud."""

import time
from collections.abc import Callable

from coldlap.core.lap import Conditions
from coldlap.core.unit import Unit
from coldlap.leases.readiness import Cooldown, obstacle_to_lease
from coldlap.pools.base import DeviceState
from coldlap.store import leases
from coldlap.store.database import Database


def unit_state(
    row: DeviceState, cooldown: Cooldown, db: Database, look: Callable[[], Conditions] = Conditions
) -> DeviceState:
    """The row, amended if the unit is leased, warm or resting. A leased one is not looked at."""
    if lease := leases.active(db).get(row.id):
        return row.but(state="leased", holder=lease.holder, reason=None)
    if row.state != "ready":
        return row
    conditions, rested_s = look(), leases.rested_s(db, [row.id]).get(row.id)
    obstacle = obstacle_to_lease(conditions, cooldown, Unit(id=row.id), [], rested_s, time.time())
    return row.but(conditions=conditions, **(obstacle._asdict() if obstacle else {}))
