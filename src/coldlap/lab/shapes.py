"""Turns `--method` and `--shape` into the choices of each job.

`--set method=…` and `--set shape0=…` say the same, so a result's parameters can ask for it again.
"""

import re
from itertools import product
from math import prod

from coldlap.core.errors import InputError
from coldlap.core.job import Request
from coldlap.core.model import Model

Shape = tuple[int, ...]

CHOICE = re.compile(r"method|shape(\d{1,4})")

_SHAPE = re.compile(r"[1-9]\d{0,9}([x×][1-9]\d{0,9})*", re.ASCII | re.IGNORECASE)
_MOST_COMBINATIONS = 10_000


def methods_asked(model: Model, request: Request) -> list[str]:
    swept = () if "method" in model.params else request.params.get("method", ())
    return list(dict.fromkeys(map(str, filter(None, [request.method, *swept]))))


def shape_combinations(model: Model, request: Request) -> list[dict[int, Shape]]:
    """Inputs that were given the same list move together, as ids and their mask must."""
    asked = {index: list(shapes) for index, shapes in request.shapes.items()}
    for name, values in request.params.items():
        if name not in model.params and (found := CHOICE.fullmatch(name)) and found[1]:
            asked.setdefault(int(found[1]), []).extend(map(str, values))
    groups: dict[tuple[Shape, ...], list[int]] = {}
    for index, texts in asked.items():
        groups.setdefault(tuple(dict.fromkeys(map(_parsed, texts))), []).append(index)
    if prod(map(len, groups)) > _MOST_COMBINATIONS:
        raise InputError(f"That is over {_MOST_COMBINATIONS} shapes. Split the sweep into runs.")
    return [
        {
            at: shape
            for shape, indexes in zip(chosen, groups.values(), strict=True)
            for at in indexes
        }
        for chosen in product(*groups)
    ]


def _parsed(text: str) -> Shape:
    if not _SHAPE.fullmatch(text.strip()):
        raise InputError(f"{text!r} is no shape. Write sizes of 1 or more, as in 2x64.")
    return tuple(map(int, re.findall(r"\d+", text)))
