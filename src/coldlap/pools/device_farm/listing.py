"""What `coldlap devices` shows of a Device Farm account."""

from coldlap.pools.base import DeviceState, Offer, resting_state
from coldlap.pools.device_farm.account import Account, Target
from coldlap.pools.device_farm.answers import Unit
from coldlap.pools.device_farm.settings import Settings
from coldlap.store.database import Database


def state_of(pool: Settings, db: Database, target: Target) -> DeviceState:
    phone, unit = target
    product = f"{phone.product}, {phone.system}"
    row = DeviceState(id=target.id, pool=pool.name, product=product, state="ready")
    if unit is None:
        reason = f"any public unit; {_words(phone.availability)}"
        state = "ready" if target.in_service else "unavailable"
        return row.but(state=state, reason=reason, leasable=False)
    if unit.status != "AVAILABLE":
        row = row.but(state="unavailable", reason=f"Device Farm says {_words(unit.status)}")
    return resting_state(row, pool.cooldown, db)


def inventory(account: Account) -> list[Offer]:
    """Nothing, and no call to AWS, until the pool has a project."""
    if not account.pool.project_name:
        return []
    offers = [Offer(kind="project", name=each.name, id=each.arn) for each in account.projects]
    offers += [Offer(kind="device pool", name=p.name, id=p.arn) for p in account.device_pools]
    phones = {phone.arn: phone for phone in account.phones}
    for unit in account.client.every(Unit, "list_device_instances", "deviceInstances"):
        if phone := phones.get(unit.device_arn):
            labels = [f"label {label}" for label in unit.labels]
            detail = ", ".join([phone.system, _words(unit.status), *labels])
            offers.append(
                Offer(kind="private unit", name=phone.product, id=unit.arn, detail=detail)
            )
    for phone in sorted(phones.values(), key=lambda phone: (phone.product, phone.os)):
        if phone.fleet_type == "PUBLIC":
            detail = f"{phone.system}, {_words(phone.availability)}"
            offers.append(
                Offer(kind="public model", name=phone.product, id=phone.arn, detail=detail)
            )
    return offers


def _words(status: str) -> str:
    return status.lower().replace("_", " ") or "of unknown availability"
