"""Turns `--set` into the parameters of each job."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from coldlap.core.base import Params, Value
from coldlap.core.errors import InputError, unknown
from coldlap.core.model import Model
from coldlap.lab.loading import LOAD_MODE
from coldlap.lab.shapes import CHOICE

Sweep = Mapping[str, Sequence[Value]]

_MAX_THREADS = 256


def require_known(sweep: Sweep, models: Iterable[Model]) -> None:
    valid = {"threads", LOAD_MODE}.union(*(model.params | model.lap_params for model in models))
    for name in sweep:
        if name not in valid and not CHOICE.fullmatch(name):
            raise unknown("parameter", name, valid)


def combinations(model: Model, defaults: Params, sweep: Sweep) -> Iterator[Params]:
    """Each combination of the values set for these parameters. Others do not multiply it."""
    sizes = {size for each in model.inputs or () for size in each.shape}
    counts = sizes | (defaults.keys() - model.params.keys())
    axes = [
        dict.fromkeys(
            _allowed(model, name, _like(default, name, value, name in counts))
            for value in sweep.get(name, [default])
        )
        for name, default in defaults.items()
    ]
    return (dict(zip(defaults, values, strict=True)) for values in product(*axes))


def _allowed(model: Model, name: str, value: Value) -> Value:
    if (sizes := model.dynamic.get(name)) and not sizes.min <= int(value) <= sizes.max:
        raise InputError(
            f"{model.name} takes {name} from {sizes.min} to {sizes.max}, not {value}. "
            "Choose a size in that range, or widen dynamic in its file."
        )
    return value


def _like(default: Value, name: str, value: Value, counts: bool) -> Value:
    """The value in the type of its default, so that 1 and "1" are one series."""
    kind = int if counts else type(default)
    try:
        typed: Value = kind(str(value).strip())
        if isinstance(typed, float) and not math.isfinite(typed):
            raise ValueError
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} must be {wanted}, not {value!r}.") from None
    if counts and int(typed) < 1:
        raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    if name == "threads" and int(typed) > _MAX_THREADS:
        raise InputError(f"threads must be at most {_MAX_THREADS}, not {value}.")
    return typed
