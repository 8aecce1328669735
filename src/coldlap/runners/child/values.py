"""Turns the values of a lap's files into torch's, and back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from coldlap.runners.values import Tensor, Value, encode
from coldlap.system.serving import RefusalError, Served

_MEMBER_BYTES = 1024
"""What each member of a list or dict counts for, so that their number is bounded too."""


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


def holds_more_than(limit: int, saved: Any) -> bool:
    """Whether what a file held would take over `limit` bytes, without building any of it.

    A tiny file can hold a huge expanded or sparse tensor, or one list within another many times.
    """
    waiting = [saved]
    while waiting and limit >= 0:
        each = waiting.pop()
        if torch.is_tensor(each):
            limit -= each.numel() * each.element_size()
        elif isinstance(each, dict | list | tuple):
            waiting += each.values() if isinstance(each, dict) else each
            limit -= len(each) * _MEMBER_BYTES
    return limit < 0


class TorchFile(Served):
    def convert(self, source: str, target: str, limit: int) -> list[str] | None:
        """Writes what `torch.save` saved as a file of values, and returns the name of each.

        Returns None if they would take over `limit` bytes.
        """
        try:
            saved = torch.load(source, map_location="cpu", weights_only=True)
        except Exception:
            raise RefusalError(
                "it is damaged, or holds objects other than tensors, numbers, lists and dicts, "
                "and loading those could run code"
            ) from None
        if holds_more_than(limit, saved):
            return None
        leaves = tree_leaves(saved)
        if not all(e is None or torch.is_tensor(e) or from_torch(e) is not None for e in leaves):
            raise RefusalError("it holds something that is not a tensor, number or None")
        write_values(Path(target), leaves)
        is_named = isinstance(saved, dict) and len(saved) == len(leaves)
        return [str(name) for name in (saved if is_named else range(len(leaves)))]
