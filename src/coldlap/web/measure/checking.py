"""Plans what the form asks for as its flow would, and finds the field behind each refusal."""

import re
from typing import NamedTuple

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.job import Plan
from coldlap.orchestrate.environment import running_up
from coldlap.store.home import Home
from coldlap.web.measure.fields import Form, Parameters
from coldlap.web.measure.kinds import Kind


class Checked(NamedTuple):
    parameters: Parameters
    plan: Plan | None
    """None where there are errors."""
    errors: dict[str, str]
    """By field."""


def check(kind: Kind, form: Form) -> Checked:
    errors: dict[str, str] = {}
    first = next(iter(kind.needs))
    while True:
        steps = _read(kind, form, errors)
        parameters = next(reversed(steps.values()), {})
        # What is missing because its field was refused has been told already.
        told = {"models" if field == "program" else field.split("_")[0] for field in errors}
        errors |= {name: kind.needs[name] for name in kind.needs.keys() - parameters.keys() - told}
        if first not in parameters:
            return Checked(parameters, None, errors)
        found = _planned(kind, form, parameters)
        if isinstance(found, Plan):
            if obstacle := _obstacle(form.home, found, parameters):
                errors.setdefault("pools" if "pools" in kind.fields else "pool", obstacle)
            return Checked(parameters, None if errors else found, errors)
        # The field at fault is the first with which this very refusal appears.
        field = next(
            field
            for field, so_far in steps.items()
            if first in so_far and _planned(kind, form, so_far) == found
        )
        errors[field] = re.sub(r"(\S*/uploads/|upload:)[0-9a-f]{64}/", "", found)


def _read(kind: Kind, form: Form, errors: dict[str, str]) -> dict[str, Parameters]:
    """The parameters as they stand after each field. A field with an error is passed over."""
    steps: dict[str, Parameters] = {}
    parameters: Parameters = {}
    for field, reader in kind.fields.items():
        if form.all(field) and field not in errors:
            try:
                steps[field] = parameters = parameters | reader(form, field, parameters)
            except ColdlapError as error:
                errors[field] = str(error)
    return steps


def _planned(kind: Kind, form: Form, parameters: Parameters) -> Plan | str:
    try:
        return kind.plan(form.lab, form.home, parameters)
    except InputError as error:
        return str(error)


def _obstacle(home: Home, plan: Plan, parameters: Parameters) -> str | None:
    if not plan.by_pool:
        return f"Every job would be skipped. {plan.jobs[0].skip}"
    if "upload:" not in str(parameters) or home.programs_url or home.db.is_sqlite:
        return None
    here = up.pools if (up := running_up(home)) else ()
    if elsewhere := [pool.name for pool, _ in plan.by_pool if pool.name not in here]:
        return (
            f"{elsewhere[0]} is served by another machine, which the upload cannot reach. "
            "Set COLDLAP_PROGRAMS_URL to the same place on both."
        )
    return None
