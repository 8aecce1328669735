"""Seeded inputs for a program that brings none. Child processes import this too."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from coldlap.inputs.arrays import has_numbers, is_float, tensor_of
from coldlap.runners.layout import Slot
from coldlap.runners.values import DTYPES, Tensor, Value

_MOST_CANDIDATES = 16


def generated(slots: Sequence[Slot], ones: Sequence[int] = ()) -> list[Value]:
    """Floats are small and positive, which suits a root, a logarithm and a divisor alike.

    Integers are 0, which indexes any table, except in the inputs whose indexes are in `ones`.
    """
    return [_value(slot, index, int(index in ones)) for index, slot in enumerate(slots)]


def candidates(slots: Sequence[Slot]) -> Iterator[list[Value]]:
    """Inputs to try in turn, since an integer may be a count or a mask (1) or an index (0)."""
    integers = [at for at, slot in enumerate(slots) if "int" in slot.dtype and slot.dtype in DTYPES]
    if not integers:
        return iter(())
    all_but_one = (tuple(at for at in integers if at != zero) for zero in integers)
    choices = dict.fromkeys([tuple(integers), *all_but_one, (), *((one,) for one in integers)])
    return (generated(slots, ones) for ones in list(choices)[:_MOST_CANDIDATES])


def all_ones(slots: Sequence[Slot]) -> list[Value]:
    """What a stock runner feeds, and what the host fed before results recorded their inputs."""
    return [
        tensor_of(np.ones(slot.shape), slot.dtype) if has_numbers(slot.dtype) else value
        for slot, value in zip(slots, generated(slots), strict=True)
    ]


def declared(dtype: str, shape: Sequence[int], high: int, seed: int) -> Tensor:
    """As a model's file declares an input: normal floats, or integers below `high`."""
    # Unlike NumPy's newer generators, this one gives the same numbers in every release.
    random = np.random.RandomState(seed)
    drawn = random.standard_normal(shape) if is_float(dtype) else random.randint(high, size=shape)
    return tensor_of(np.asarray(drawn), dtype)


def _value(slot: Slot, seed: int, integer: int) -> Value:
    if slot.dtype not in DTYPES:
        return slot.number
    if not has_numbers(slot.dtype):
        return Tensor(slot.dtype, slot.shape, bytes(math.prod(slot.shape) * DTYPES[slot.dtype][1]))
    if is_float(slot.dtype):
        return tensor_of(np.random.RandomState(seed).uniform(0.1, 1, slot.shape), slot.dtype)
    return tensor_of(np.full(slot.shape, slot.dtype == "bool" or integer), slot.dtype)
