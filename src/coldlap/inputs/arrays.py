"""Tensors of any ExecuTorch type as NumPy arrays, and seeded ones. Child processes import this."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coldlap.runners.layout import Slot
from coldlap.runners.values import DTYPES, Tensor, Value

Array = np.ndarray[Any, Any]
MAX_BYTES = 2**30
"""The most that the inputs of one inference may hold."""

_SAME_IN_NUMPY = {
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128", "bool"),
}
_STORED_AS = {"qint8": "int8", "qint32": "int32", "bits16": "uint16", "complex32": "float16"}
_MOST_CANDIDATES = 16


def is_float(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def has_numbers(dtype: str) -> bool:
    """Whether `tensor_of` can make this type."""
    return dtype in _SAME_IN_NUMPY or dtype == "bfloat16"


def numbers_of(tensor: Tensor) -> Array:
    """Its elements in one row. Packed and 8-bit float types give their bytes."""
    if tensor.dtype == "bfloat16":
        return (np.frombuffer(tensor.data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    same = tensor.dtype in _SAME_IN_NUMPY
    return np.frombuffer(tensor.data, tensor.dtype if same else _STORED_AS.get(tensor.dtype, "u1"))


def tensor_of(array: Array, dtype: str) -> Tensor:
    if dtype == "bfloat16":
        bits = array.astype(np.float32).view(np.uint32)
        # Rounds to the nearest, and ties to even, as torch does.
        stored = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    else:
        stored = array.astype(dtype)
    return Tensor(dtype, array.shape, stored.tobytes())


def resized(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """Cuts or repeats a tensor along each axis, so the model still takes all its elements."""
    elements = _elements(tensor, tensor.shape)
    for axis, size in enumerate(shape):
        elements = elements.take(np.arange(size), axis=axis, mode="wrap")
    return Tensor(tensor.dtype, tuple(shape), elements.tobytes())


def as_declared(value: Value, slot: Slot) -> Value:
    """Puts a tensor's bytes in the order that a method wants, such as channels last."""
    if not isinstance(value, Tensor) or len(value.shape) != len(slot.dim_order):
        return value
    return value._replace(data=_elements(value, value.shape).transpose(slot.dim_order).tobytes())


def row_by_row(tensor: Tensor, dim_order: Sequence[int]) -> Tensor:
    """Puts a tensor's bytes, which lie in `dim_order`, back in the usual order."""
    stored = _elements(tensor, [tensor.shape[axis] for axis in dim_order])
    return tensor._replace(data=stored.transpose(np.argsort(dim_order).tolist()).tobytes())


def generated(slots: Sequence[Slot], ones: Sequence[int] = ()) -> list[Value]:
    """Makes up a value for each input.

    Floats are small and positive, which suits a root, a logarithm and a divisor alike.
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
    """Values for an input that a model's file declares: normal floats, or integers below `high`."""
    # Unlike NumPy's newer generators, this one gives the same numbers in every release.
    random = np.random.RandomState(seed)
    drawn = random.standard_normal(shape) if is_float(dtype) else random.randint(high, size=shape)
    return tensor_of(np.asarray(drawn), dtype)


def unpacked_bytes(path: Path) -> int:
    """The size of a file's content. A `.npz` or `.pt` file is an archive, which may be packed."""
    with path.open("rb") as file:
        if file.read(4) != b"PK\3\4":
            return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(each.file_size for each in archive.infolist())


def _elements(tensor: Tensor, shape: Sequence[int]) -> Array:
    return np.frombuffer(tensor.data, f"V{DTYPES[tensor.dtype][1]}").reshape(shape)


def _value(slot: Slot, seed: int, integer: int) -> Value:
    if slot.dtype not in DTYPES:
        return slot.number
    if not has_numbers(slot.dtype):
        return Tensor(slot.dtype, slot.shape, bytes(math.prod(slot.shape) * DTYPES[slot.dtype][1]))
    if is_float(slot.dtype):
        return tensor_of(np.random.RandomState(seed).uniform(0.1, 1, slot.shape), slot.dtype)
    return tensor_of(np.full(slot.shape, slot.dtype == "bool" or integer), slot.dtype)
