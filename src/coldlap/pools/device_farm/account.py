"""What an AWS account has, and which of its phones a pool's file means."""

import json
import logging
import re
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from coldlap.core.errors import ColdlapError, InputError, suggest
from coldlap.pools.base import Offer
from coldlap.pools.device_farm.client import Answer, Client, DevicePool, Phone, Rule, Unit
from coldlap.pools.device_farm.settings import PROJECT_VARIABLE, Settings

log = logging.getLogger(__name__)
A = TypeVar("A", bound=Answer)


class Target(NamedTuple):
    """Where a run can go: one private unit, or any public unit of a kind."""

    phone: Phone
    unit: Unit | None = None

    @property
    def arn(self) -> str:
        return (self.unit or self.phone).arn

    @property
    def status(self) -> str:
        return self.unit.status if self.unit else self.phone.availability

    @property
    def in_service(self) -> bool:
        return not self.status.endswith("NOT_AVAILABLE")

    @property
    def status_in_words(self) -> str:
        return self.status.lower().replace("_", " ") or "of unknown availability"

    @property
    def offer(self) -> Offer:
        labels = [f"label {label}" for label in self.unit.labels] if self.unit else []
        return Offer(
            kind="private unit" if self.unit else "public model",
            name=self.phone.product,
            id=self.arn,
            detail=", ".join([self.phone.system, self.status_in_words, *labels]),
        )

    @property
    def id(self) -> str:
        return (self.unit.udid or self.arn.rpartition(":")[2]) if self.unit else "unknown"


class Account:
    def __init__(self, client: Client, pool: Settings) -> None:
        self.client, self.pool = client, pool

    @cached_property
    def limits(self) -> dict[str, Any]:
        return dict(self.client.call("get_account_settings").get("accountSettings", {}))

    @cached_property
    def projects(self) -> list[Answer]:
        return list(self.client.every(Answer, "list_projects", "projects"))

    @cached_property
    def project(self) -> str:
        if not (wanted := self.pool.project_name):
            raise InputError(
                f"The pool {self.pool.name} has no Device Farm project. "
                f"Set {PROJECT_VARIABLE}, or project in its file, to a project's name or ARN."
            )
        return _named("project", wanted, self.projects).arn

    @cached_property
    def device_pools(self) -> list[DevicePool]:
        pools = self.client.every(DevicePool, "list_device_pools", "devicePools", arn=self.project)
        return list(pools)

    @cached_property
    def phones(self) -> list[Phone]:
        """The physical phones of the pool's platform."""
        found = self.client.every(Phone, "list_devices", "devices", arn=self.project)
        platform = self.pool.platform.upper()
        return [each for each in found if each.platform == platform and each.type != "VIRTUAL"]

    def fleet(self) -> list[Target]:
        """Returns every phone of the pool's platform and fleet, with its present status."""
        phones = [phone for phone in self.phones if phone.fleet_type == self.pool.fleet.upper()]
        return self._private_targets(phones) if self.pool.private else list(map(Target, phones))

    def targets(self) -> list[Target]:
        """The selected private units, or the one kind of public phone that is best to ask for."""
        fleet = self.fleet()
        found = [target for target in fleet if self._selects(target)]
        if not found:
            raise InputError(self._none_among(fleet))
        if len(products := sorted({target.phone.product for target in found})) > 1:
            raise InputError(
                f"The pool {self.pool.name} selects different models: {', '.join(products)}. "
                "Add select.model to its file."
            )
        if self.pool.private:
            return found
        best, newest = max(found, key=_preference), max(_version(each.phone.os) for each in found)
        if _version(best.phone.os) < newest:
            log.warning(
                "The pool %s takes %s, since its phones with a newer OS are out of service. "
                "To keep to one OS, set select.os in its file.",
                self.pool.name,
                best.phone.system,
            )
        return [best]

    def inventory(self) -> list[Offer]:
        """Returns what a pool's file can name."""
        offers = [Offer(kind="project", name=each.name, id=each.arn) for each in self.projects]
        offers += [Offer(kind="device pool", name=p.name, id=p.arn) for p in self.device_pools]
        offers += [target.offer for target in self._private_targets(self.phones)]
        public = (phone for phone in self.phones if phone.fleet_type == "PUBLIC")
        return offers + [
            Target(each).offer for each in sorted(public, key=lambda p: (p.product, p.os))
        ]

    def private_words(self) -> list[str]:
        """The names in the account, as far as it can be reached."""
        pool = self.pool
        words = [pool.project_name, pool.profile, pool.select.pool, pool.select.label]
        with suppress(ColdlapError):
            words.append(self.limits.get("awsAccountNumber"))
            words += [project.name for project in self.projects]
            words += [target.id for target in self.fleet() if target.unit]
        return list(filter(None, words))

    def _private_targets(self, phones: list[Phone]) -> list[Target]:
        by_arn = {phone.arn: phone for phone in phones}
        units = self.client.every(Unit, "list_device_instances", "deviceInstances")
        return [Target(by_arn[u.device_arn], u) for u in units if u.device_arn in by_arn]

    def _selects(self, target: Target) -> bool:
        select, (phone, unit) = self.pool.select, target
        names = {name.lower() for name in (phone.name, phone.model, phone.product)}
        return (
            (not select.model or select.model.lower() in names)
            and (not select.os or f"{phone.os}.".startswith(f"{select.os}."))
            and (not select.instance or select.instance == target.arn)
            and (not select.label or (unit is not None and select.label in unit.labels))
            and (not select.pool or self._in_device_pool(target))
        )

    def _in_device_pool(self, target: Target) -> bool:
        members, rules = self._device_pool
        unit = target.unit
        return target.phone.arn in members and (not unit or all(_admits(r, unit) for r in rules))

    @cached_property
    def _device_pool(self) -> tuple[set[str], tuple[Rule, ...]]:
        # A run on the device pool itself would be paid for on every phone in it.
        pool = _named("device pool", self.pool.select.pool or "", self.device_pools)
        answer = self.client.call(
            "get_device_pool_compatibility", devicePoolArn=pool.arn, testType=self.pool.test
        )
        return {each["device"]["arn"] for each in answer.get("compatibleDevices", ())}, pool.rules

    def _none_among(self, fleet: list[Target]) -> str:
        pool, products = self.pool, {target.phone.product for target in fleet}
        wanted = ", ".join(f"{key} {value!r}" for key, value in pool.select if value)
        hint = ""
        if products and pool.select.model and pool.select.model not in products:
            hint = f"{suggest(pool.select.model, products)} "
        return (
            f"The account has no {pool.fleet} {pool.platform} phone with {wanted}. {hint}"
            f"`coldlap devices --pool {pool.name}` lists what it has."
        )


def _named(what: str, wanted: str, items: list[A]) -> A:
    found = [item for item in items if wanted in (item.name, item.arn)]
    if not found:
        hint = suggest(wanted, [item.name for item in items])
        raise InputError(f"The AWS account has no Device Farm {what} {wanted!r}. {hint}")
    if len(found) > 1:
        arns = ", ".join(item.arn for item in found)
        raise InputError(f"More than one {what} is named {wanted!r}. Give one of its ARNs: {arns}")
    return found[0]


def _admits(rule: Rule, unit: Unit) -> bool:
    """Applies a device pool's rule about private phones, which Device Farm does not do."""
    if rule.attribute not in ("INSTANCE_ARN", "INSTANCE_LABELS"):
        return True
    try:
        value = json.loads(rule.value)
    except ValueError:
        value = rule.value
    values = value if isinstance(value, list) else [value]
    held = [unit.arn] if rule.attribute == "INSTANCE_ARN" else unit.labels
    return any(each in held for each in values) != (rule.operator == "NOT_IN")


def _preference(target: Target) -> tuple[bool, list[int], int, str]:
    """Ranks a phone in service first, then the newest OS, then the shortest queue."""
    readiness = {"HIGHLY_AVAILABLE": 2, "AVAILABLE": 1}.get(target.phone.availability, 0)
    return target.in_service, _version(target.phone.os), readiness, target.arn


def _version(os: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", os)]
