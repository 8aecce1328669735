"""The inputs that a model takes: their names, types and sizes, and values that fit them."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from coldlap.export.child.hubs import FirstOutput
from coldlap.system.serving import RefusalError

Inputs = tuple[Any, ...]


def sizes_in(order: dict[str, Any]) -> dict[str, Any]:
    """The parameters of an export, in which each dynamic size is at its greatest."""
    greatest = {name: bounds["max"] for name, bounds in order["model"]["dynamic"].items()}
    return {**order["params"], **greatest}


class Signature:
    def __init__(self, order: dict[str, Any], module: Any, example: Inputs | None) -> None:
        """`example` is what the model's function returned, which the file's inputs override."""
        self.sizes = sizes_in(order)
        self._dynamic = order["model"]["dynamic"]
        self._specs = order["model"]["inputs"] or ()
        forward = (module.inner if isinstance(module, FirstOutput) else module).forward
        parameters = inspect.signature(forward).parameters.values()
        positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._names = [each.name for each in positional]
        required = sum(each.default is each.empty for each in positional)
        self.count = len(self._specs or example or ()) or required or None
        self.is_nested = not self._specs and isinstance((example or [None])[0], tuple | Mapping)

    def names_of(self, inputs: Inputs) -> list[str]:
        """A name for each input of the program, or none if they are not the model's own."""
        is_flat = len(tree_leaves(inputs)) == len(inputs) <= len(self._names)
        return self._names[: len(inputs)] if is_flat else []

    def bounds(self) -> list[dict[int, tuple[int, int]]]:
        """For each input, the least and greatest size of its dynamic dimensions."""
        return [
            {
                axis: (self._dynamic[size]["min"], self._dynamic[size]["max"])
                for axis, size in enumerate(spec["shape"])
                if size in self._dynamic
            }
            for spec in self._specs
        ]

    def random(self) -> Inputs:
        """New values for the inputs that the model's file declares."""
        return tuple(self._random(spec) for spec in self._specs)

    def resized(self, inputs: Inputs, *, least: bool = False) -> Inputs:
        """The inputs, repeated or cut so that each dynamic size is at its greatest or least."""
        resized = list(inputs)
        for index, bounds in enumerate(self.bounds()):
            for axis, (low, high) in bounds.items():
                positions = torch.arange(low if least else high) % resized[index].shape[axis]
                resized[index] = resized[index].index_select(axis, positions)
        return tuple(resized)

    def in_order(self, named: Mapping[str, Any], origin: str) -> Inputs | None:
        """Values in the order of the model's arguments. None if no name is an argument's."""
        if not (known := [name for name in self._names if name in named]):
            return None
        wanted = self._names[: self.count or len(known)]
        if missing := [name for name in wanted if name not in named]:
            raise RefusalError(f"{origin} has no {missing[0]!r}, which the model takes. Add it.")
        return tuple(named[name] for name in wanted)

    def checked(self, inputs: Inputs, origin: str) -> Inputs:
        """A sample of data, in the types and ranks that the model's file declares."""
        if self._specs and len(inputs) != len(self._specs):
            raise RefusalError(
                f"{origin} has {len(inputs)} values, and the model takes {len(self._specs)}. "
                "Give its inputs in their order, and then at most a label."
            )
        if any(torch.is_tensor(each) and each.isnan().any() for each in tree_leaves(inputs)):
            raise RefusalError(f"{origin} has NaN. Fix it, or leave it out.")
        if not self._specs:
            return inputs
        return tuple(
            self._fitted(value, spec, f"{origin}: input {index}")
            for index, (value, spec) in enumerate(zip(inputs, self._specs, strict=True))
        )

    def _fitted(self, value: Any, spec: dict[str, Any], what: str) -> Any:
        if not torch.is_tensor(value):
            raise RefusalError(f"{what} is a {type(value).__name__}. Give a tensor or an array.")
        dtype, given = getattr(torch, spec["dtype"]), list(value.shape)
        if value.is_floating_point() != dtype.is_floating_point:
            raise RefusalError(
                f"{what} is {value.dtype}, and the model's file says {spec['dtype']}. "
                "Convert it as your app would."
            )
        allowed = [self._allowed(size) for size in spec["shape"]]
        if value.dim() == len(allowed) - 1:
            value = value.unsqueeze(0)  # Data sets give their samples without a batch dimension.
        if value.dim() != len(allowed) or not all(map(range.__contains__, allowed, value.shape)):
            wanted = ", ".join(f"{r[0]} to {r[-1]}" if r[1:] else str(r[0]) for r in allowed)
            raise RefusalError(
                f"{what} has the shape {given}, and the model's file says [{wanted}]. "
                "Correct the data, or inputs in that file."
            )
        return value.to(dtype).contiguous()

    def _allowed(self, size: int | str) -> range:
        greatest = self.sizes.get(size, size)  # type: ignore[arg-type]
        return range(self._dynamic.get(size, {}).get("min", greatest), greatest + 1)

    def _random(self, spec: dict[str, Any]) -> Any:
        shape = [self.sizes.get(size, size) for size in spec["shape"]]
        dtype = getattr(torch, spec["dtype"])
        is_real = dtype.is_floating_point or dtype.is_complex
        return (torch.randn(shape) if is_real else torch.randint(spec["high"], shape)).to(dtype)
