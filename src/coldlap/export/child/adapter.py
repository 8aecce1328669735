"""Gives a model the form of a program, which takes its inputs in order and returns only tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves


def is_from_transformers(module: Any) -> bool:
    # By name, since Transformers need not be installed.
    return any(kind.__name__ == "PreTrainedModel" for kind in type(module).__mro__)


class Adapter(torch.nn.Module):  # type: ignore[misc]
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
        if not is_from_transformers(self.inner):
            return output
        tensors = tuple(filter(torch.is_tensor, tree_leaves(output)))
        return tensors[0] if len(tensors) == 1 else tensors
