"""Turns `--method` and `--shape` into the choices of each job.

`--set method=…` and `--set shape0=…` say the same, so a result's parameters can ask for it again.
"""

import re
from collections.abc import Iterator
from itertools import islice, product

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
    """Each combination of the shapes asked for, in which inputs that share a size agree on it."""
    asked = {index: list(shapes) for index, shapes in request.shapes.items()}
    for name, values in request.params.items():
        if name not in model.params and (choice := CHOICE.fullmatch(name)) and choice[1]:
            asked.setdefault(int(choice[1]), []).extend(map(str, values))
    lists = {index: list(map(_parsed, texts)) for index, texts in asked.items()}
    found: list[dict[int, Shape]] = [{}]
    for index in lists:
        found = list(islice(_extended(found, index, lists), _MOST_COMBINATIONS + 1))
        if len(found) > _MOST_COMBINATIONS:
            raise InputError(
                f"That is over {_MOST_COMBINATIONS} shapes. Split the sweep into runs."
            )
        if not found:
            raise InputError(
                f"The shapes of input {index} share sizes with those of other inputs, but fit no "
                "combination of them. List the shapes of all inputs in the same order."
            )
    return found


def _extended(
    found: list[dict[int, Shape]], index: int, lists: dict[int, list[Shape]]
) -> Iterator[dict[int, Shape]]:
    """Adds to each combination every shape of input `index` that goes with the shapes in it."""
    links = {other: _pairs(lists[other], lists[index]) for other in found[0]}
    for chosen, shape in product(found, dict.fromkeys(lists[index])):
        if all(not pairs or (chosen[other], shape) in pairs for other, pairs in links.items()):
            yield chosen | {index: shape}


def _pairs(first: list[Shape], second: list[Shape]) -> set[tuple[Shape, Shape]]:
    """The shapes of two inputs that go together. It is empty if the inputs are independent.

    Two inputs share a size if a dimension of each varies over the same values.
    """
    mine, theirs = (list(enumerate(zip(*each, strict=False))) for each in (first, second))
    shared = [
        (i, j, one == other)
        for (i, one), (j, other) in product(mine, theirs)
        if len(set(one)) > 1 and set(one) == set(other)
    ]
    if first == second or any(is_in_step for _, _, is_in_step in shared):
        return set(zip(first, second, strict=True))
    return {(a, b) for i, j, _ in shared[:1] for a, b in product(first, second) if a[i] == b[j]}


def _parsed(text: str) -> Shape:
    if not _SHAPE.fullmatch(text.strip()):
        raise InputError(f"{text!r} is no shape. Write sizes of 1 or more, as in 2x64.")
    return tuple(map(int, re.findall(r"\d+", text)))
