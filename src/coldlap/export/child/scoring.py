"""Scores a finished program on evaluation data, whoever exported it."""

from pathlib import Path
from typing import Any

import torch

from coldlap.export.child.checks import merged_weights
from coldlap.export.child.eager import build
from coldlap.export.child.evaluation import Run, evaluate, evaluate_export, running
from coldlap.export.child.signature import Signature
from coldlap.inputs.arrays import as_declared
from coldlap.runners.child.engine import PTE, Loaded, native
from coldlap.runners.child.values import from_torch, to_torch
from coldlap.runners.values import DTYPES
from coldlap.system.serving import Progress


class _AnyInputs(torch.nn.Module):  # type: ignore[misc]
    """Stands for the model of a `.pte` file, whose arguments are not known."""

    def forward(self, *inputs: Any, **named: Any) -> None: ...


def score(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """`order` also has `method`, and `reference` if the program is held against another."""
    # ExecuTorch's threads spin while they wait, which is very slow on a busy machine.
    native._unsafe_reset_threadpool(1)
    model, method = order["model"], _method_in(Path(), order["method"])
    with_data = order | {"model": model | {"data": {"evaluation": order["evaluation"]}}}
    if not model["source"]["pte"]:
        return {"scores": evaluate_export(with_data, build(order), method)}
    reference: Run | None = None
    if order["reference"]:
        reference = running(_method_in(Path(order["reference"]), order["method"]))
    signature = Signature(order, _AnyInputs(), None)
    return {"scores": evaluate(with_data, signature, running(method), reference)}


def _method_in(folder: Path, name: str | None) -> Any:
    """Returns a function from a sample's tensors to the outputs of the program in this folder."""
    loaded = Loaded(str(folder / PTE), name, merged_weights(folder))
    slots = loaded.layout.inputs

    def call(values: list[Any]) -> Any:
        tensors = list(filter(torch.is_tensor, values))
        if len(tensors) != (count := sum(slot.dtype in DTYPES for slot in slots)):
            raise RuntimeError(f"it takes {count} tensors")
        inputs = [
            to_torch(as_declared(from_torch(tensors.pop(0)), slot), slot.dim_order)
            if slot.dtype in DTYPES
            else slot.number
            for slot in slots
        ]
        return loaded.method(inputs)

    return call
