"""Turns `--set` into the parameters of each job."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product

from pydantic import TypeAdapter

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
    """The value in the type of its default, so that 1 and "1" are one series.

    A whole number as the default does not rule out a fraction, unless the parameter counts things.
    """
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    if counts:
        return _count(name, text)
    if isinstance(default, str):
        return text
    with suppress(ValueError, OverflowError):
        if isinstance(default, bool):
            return TypeAdapter(bool).validate_python(text)
        return float(_number(text)) if isinstance(default, float) else _number(text)
    raise InputError(
        f"{name} must be {'true or false' if isinstance(default, bool) else 'a number'}, not "
        f"{text!r}. If it is text, put its default in quotes in the model's file."
    )


def _count(name: str, text: str) -> int:
    with suppress(ValueError):
        if isinstance(count := _number(text), int) and count >= 1:
            if name == "threads" and count > _MAX_THREADS:
                raise InputError(f"threads must be at most {_MAX_THREADS}, not {text}.")
            return count
    raise InputError(f"{name} must be a whole number of 1 or more, not {text!r}.")


def _number(text: str) -> int | float:
    """Reads a finite number, which is an `int` if it is whole. Other text is a `ValueError`."""
    with suppress(ValueError):
        return int(text)
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return int(number) if number.is_integer() else number
