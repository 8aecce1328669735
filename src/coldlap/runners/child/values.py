"""Turns the values of a lap's files into torch's, and back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from coldlap.runners.values import Tensor, Value, encode


def to_torch(value: Value, dim_order: Sequence[int] = ()) -> Any:
    if not isinstance(value, Tensor):
        return value
    dtype, order = getattr(torch, value.dtype), list(dim_order or range(len(value.shape)))
    if not value.data:
        return torch.empty(value.shape, dtype=dtype)
    # The copy is aligned as torch aligns any tensor.
    flat = torch.frombuffer(bytearray(value.data), dtype=dtype).clone()
    stored = flat.reshape([value.shape[axis] for axis in order])
    return stored.permute([order.index(axis) for axis in range(len(order))])


def from_torch(value: Any, dim_order: Sequence[int] = ()) -> Value:
    """What is neither a tensor nor a number becomes None."""
    if not torch.is_tensor(value):
        return value if type(value) in (int, float, bool) else None
    stored = value.detach().permute(list(dim_order or range(value.dim())))
    flat = torch.empty(value.numel(), dtype=value.dtype).copy_(stored.reshape(-1))
    data = flat.view(torch.uint8).numpy().tobytes() if value.numel() else b""
    return Tensor(str(value.dtype).removeprefix("torch."), tuple(value.shape), data)


def write_values(path: Path, values: Sequence[Any]) -> None:
    """A program's sample inputs. They are kept row by row, whatever order a method declares."""
    path.write_bytes(encode([from_torch(value) for value in values]))
