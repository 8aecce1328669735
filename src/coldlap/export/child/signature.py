"""The inputs that a model takes: their names, types and sizes, and values that fit them."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from coldlap.system.serving import RefusalError

Inputs = tuple[Any, ...]


class Signature:
    def __init__(
        self,
        order: dict[str, Any],
        module: Any,
        example: Inputs | None,
        keywords: Sequence[str] = (),
    ) -> None:
        """`example` and `keywords` are the function's own, which the file's inputs override.

        The keywords name the last values of the example.
        """
        self.sizes = sizes_in(order)
        self._dynamic = order["model"]["dynamic"]
        self._specs = order["model"]["inputs"] or ()
        parameters = inspect.signature(module.forward).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self._arguments = [each.name for each in named]
        self._positional = [each.name for each in named if each.kind != each.KEYWORD_ONLY]
        self._required = [each.name for each in named if each.default is each.empty]
        # A Transformers model accepts any name, and would ignore an input with a misspelt one.
        takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters)
        self._takes_any_name = takes_any and not _is_from_transformers(module)
        self._declared = len(self._specs or example or ())
        self.count = self._declared or len(self._required) or None
        self.is_nested = not self._specs and isinstance((example or [None])[0], tuple | Mapping)
        self.keywords: list[str | None] = [spec.get("name") for spec in self._specs] or [
            *[None] * (self._declared - len(keywords)),
            *keywords,
        ]
        """For each input, the name that it is passed by, or None if it is passed in order."""
        self._is_settled = any(self.keywords)
        self._require_known_names("the model's file" if self._specs else "the model's function")

    def names_of(self, inputs: Inputs) -> list[str]:
        """A name for each input of the program, or none if they are not the model's own."""
        names = self._names(len(inputs))
        return names if len(tree_leaves(inputs)) == len(inputs) == len(names) else []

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
        """Values in the order of the program's inputs. None if no name is an argument's.

        Where nothing else names the inputs, the first sample of data does.
        """
        arguments = dict.fromkeys([*self._arguments, *filter(None, self.keywords)])
        known = [name for name in arguments if name in named]
        if not arguments and self._takes_any_name and not self._declared:
            known = list(named)
        if not known:
            return None
        missing = []
        if not self._is_settled and self._declared in (0, len(known)):
            missing = [name for name in self._required if name not in known]
            self.count = len(known)
            if known != self._positional[: len(known)]:
                self.keywords = [*known]
        wanted = self._names(self.count or len(known))
        if missing := missing or [name for name in wanted if name not in named]:
            raise RefusalError(f"{origin} has no {missing[0]!r}, which the model takes. Add it.")
        return tuple(named[name] for name in wanted)

    def checked(self, inputs: Inputs, origin: str) -> Inputs:
        """A sample of data, in the types and ranks that the model's file declares."""
        self._is_settled = True
        if (self._specs or any(self.keywords)) and len(inputs) != self.count:
            raise RefusalError(
                f"{origin} has {len(inputs)} values, and the model takes {self.count}. "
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

    def _names(self, count: int) -> list[str]:
        """The argument that gets each of so many inputs, as far as the arguments have names."""
        in_order, keywords = iter(self._positional), dict(enumerate(self.keywords))
        names = [keywords.get(index) or next(in_order, None) for index in range(count)]
        return list(filter(None, names))

    def _require_known_names(self, where: str) -> None:
        names = self._names(self._declared)
        for name in filter(None, self.keywords):
            if name not in self._arguments and not self._takes_any_name:
                raise RefusalError(
                    f"An input in {where} is named {name!r}, and the model has no such argument. "
                    f"Use one of: {', '.join(self._arguments)}."
                )
            if names.count(name) > 1:
                raise RefusalError(
                    f"Two inputs in {where} go to the argument {name!r}. Give each its own name."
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
        made = value.to(dtype).contiguous()
        is_real = dtype.is_floating_point or dtype.is_complex
        lost = made.isinf() & ~value.isinf() if is_real else made.double() != value.double()
        if lost.any():
            raise RefusalError(
                f"{what} has the value {value[lost][0].item():g}, which {spec['dtype']} cannot "
                "hold. Correct the data, or that input's dtype in the model's file."
            )
        return made

    def _allowed(self, size: int | str) -> range:
        greatest = self.sizes.get(size, size)  # type: ignore[arg-type]
        return range(self._dynamic.get(size, {}).get("min", greatest), greatest + 1)

    def _random(self, spec: dict[str, Any]) -> Any:
        shape = [self.sizes.get(size, size) for size in spec["shape"]]
        dtype = getattr(torch, spec["dtype"])
        is_real = dtype.is_floating_point or dtype.is_complex
        return (torch.randn(shape) if is_real else torch.randint(spec["high"], shape)).to(dtype)


class Adapter(torch.nn.Module):  # type: ignore[misc]
    """Makes a model take its inputs in order and return only tensors, as a program does."""

    def __init__(
        self, inner: Any, keywords: Sequence[str | None], options: Mapping[str, Any]
    ) -> None:
        """`keywords` names the inputs that are passed by name. Every call gets the `options`."""
        super().__init__()
        self.inner = inner
        self._keywords, self._options = dict(enumerate(keywords)), options

    def forward(self, *inputs: Any) -> Any:
        given = [(self._keywords.get(index), value) for index, value in enumerate(inputs)]
        output = self.inner(
            *(value for name, value in given if not name),
            **{**self._options, **{name: value for name, value in given if name}},
        )
        if not _is_from_transformers(self.inner):
            return output
        tensors = tuple(filter(torch.is_tensor, tree_leaves(output)))
        return tensors[0] if len(tensors) == 1 else tensors


def sizes_in(order: dict[str, Any]) -> dict[str, Any]:
    """The parameters of an export, in which each dynamic size is at its greatest."""
    greatest = {name: bounds["max"] for name, bounds in order["model"]["dynamic"].items()}
    return {**order["params"], **greatest}


def _is_from_transformers(module: Any) -> bool:
    # By name, since Transformers need not be installed.
    return any(kind.__name__ == "PreTrainedModel" for kind in type(module).__mro__)
