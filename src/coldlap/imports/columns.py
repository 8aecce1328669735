"""What each column of a plain table is: as the flags say, or else as it seems."""

from collections.abc import Sequence

from coldlap.core.errors import suggest
from coldlap.core.metric import METRICS, unit_called
from coldlap.imports.cells import Filled, Plan
from coldlap.imports.guess import OUTCOMES, guessed_role
from coldlap.imports.metric_columns import plan_metric
from coldlap.imports.names import (
    fold,
    role_of,
)
from coldlap.imports.source import Source

LABELS = ("model", "config", "pool", "device", "os", "commit", "branch", "repo", "job", "run")
_ROLES = ("time", *LABELS, *OUTCOMES, "parameter", "metric", "samples", "ignore")


def plan_columns(source: Source, filled: Filled) -> dict[str, Plan]:
    stated = stated_roles(source, list(filled))
    is_dashboard = any(role_of(name) == "job" for name in filled)
    keeps_text = source.hints.params is None and not is_dashboard
    taken = {role for role, _ in stated.values()}
    plans: dict[str, Plan] = {}
    # The first right to a role or a metric has the column of that name, and then the fullest.
    for name in sorted(filled, key=lambda name: (not role_of(name), -len(filled[name]))):
        cells = filled[name]
        role, stored_as = stated.get(name) or (guessed_role(source, name, cells), name)
        if name not in stated:
            is_second = role in taken and role in ("time", *LABELS)
            if is_second or (role == "text" and not keeps_text):
                role = "ignore"
                source.skip(
                    None, f"the column {name!r} is no metric; name it in --params to keep it"
                )
            taken.add(role)
        if role in ("metric", "samples") or role not in (*_ROLES, "text", "count"):
            plans[name] = plan_metric(name, role, cells, plans, filled)
        else:
            role = "parameter" if role == "text" else role
            plans[name] = Plan(name, role, stored_as, is_guess=name not in stated)
    return {name: plans[name] for name in filled}


def stated_roles(source: Source, columns: Sequence[str]) -> dict[str, tuple[str, str]]:
    """What the flags say of each column, and how they spell its name."""
    spelling = {fold(name): name for name in columns}
    flags = [("--params", name, "parameter") for name in source.hints.params or ()]
    flags += [("--column", *each) for each in source.hints.columns.items()]
    stated = {}
    for flag, name, said in flags:
        if fold(name) not in spelling:
            raise source.error(f"{flag} names {name!r}, which no row has. {suggest(name, columns)}")
        role = {"param": "parameter", "name": "model", "date": "time"}.get(
            said.lower(), said.lower()
        )
        if role not in (*_ROLES, "higher", "lower", *METRICS) and not unit_called(role):
            raise source.error(
                f"--column {name}={said} names no role, unit or metric. Write one of "
                f"{', '.join(_ROLES)}, higher, lower, a unit such as us, "
                "or a metric such as load_ms."
            )
        stated[spelling[fold(name)]] = (role, name)
    return stated
