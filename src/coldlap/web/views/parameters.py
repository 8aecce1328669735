"""What the buttons ask of the flows."""

from collections.abc import Sequence
from typing import Any

from coldlap.core.base import digest
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.result import Result, Series
from coldlap.imports.draft import IMPORTED
from coldlap.lab.lab import Lab


def again(lab: Lab, what: Result | Series) -> dict[str, Any]:
    """The parameters that add one more result to this series."""
    model = lab.models.get(what.model) if what.runtime != IMPORTED else None
    if not model or not lab.configs.suits(model, what.config):
        raise InputError(
            "The lab lacks this model or config, as it does for an imported result or a "
            ".pte file. Add it to the lab, or upload the file on the Measure page."
        )
    if "inputs" in what.params:
        raise InputError("It was fed a file of inputs. Give that file on the Measure page.")
    return {
        "models": [what.model],
        "configs": [what.config],
        "pools": [lab.pool(what.pool).name],
        "runtime": lab.runtime(what.runtime).name,
        "params": {name: [value] for name, value in what.params.items()},
    } | _weights(what)


def measuring_all(lab: Lab, listed: Sequence[Series]) -> list[dict[str, Any]]:
    """The parameters of few runs that measure just these series."""
    runs = [again(lab, series) for series in listed]
    for name in dict.fromkeys(name for series in listed for name in series.params):
        alike: dict[str, dict[str, Any]] = {}
        for run in runs:
            rest = run | {"params": run["params"] | {name: name in run["params"]}}
            if (first := alike.setdefault(digest(rest), run)) is not run and name in run["params"]:
                first["params"][name] += run["params"][name]
        runs = list(alike.values())
    return runs


def in_pairs(lab: Lab, a: Series, b: Series) -> dict[str, Any]:
    """The parameters that measure two series of one pool against each other."""
    for series in (a, b):
        again(lab, series)
    sides = {key: f"{s.model}:{s.config}@{s.runtime}" for key, s in {"a": a, "b": b}.items()}
    return sides | {"pool": a.pool, "params": a.params} | _weights(a)


def obstacle(lab: Lab, what: Result | Series) -> str | None:
    """Why it cannot be measured again from here."""
    try:
        again(lab, what)
    except ColdlapError as error:
        return str(error)
    return None


def _weights(what: Result | Series) -> dict[str, str]:
    return {} if what.weights == "unknown" else {"weights": what.weights}
