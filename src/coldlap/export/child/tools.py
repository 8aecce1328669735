"""The steps that most recipes share. A lab's own function may import them too."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch.utils._pytree import tree_leaves

from coldlap.export.child.biases import correcting_biases

Bounds = Mapping[int, tuple[int, int]]
"""The least and greatest size of each dynamic dimension of one input."""


def quantize(
    exported: Any,
    quantizer: Any,
    calibration: Iterable[tuple[Any, ...]],
    correct_biases: bool = False,
) -> Any:
    """The exported model after PT2E quantization."""
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    observed = prepare_pt2e(exported.module(), quantizer)
    with torch.no_grad(), correcting_biases(observed) if correct_biases else nullcontext():
        for inputs in calibration:
            observed(*inputs)
    return export_like(convert_pt2e(observed), exported)


def lower_to(exported: Any, *partitioners: Any) -> Any:
    """Hands each back end the operators that it takes, in the order given."""
    return to_edge_transform_and_lower(
        exported,
        partitioner=list(partitioners),
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )


def export_like(module: Any, exported: Any) -> Any:
    """Exports a changed module with the inputs and dynamic sizes of `exported`."""
    return export_with(module, exported.example_inputs[0], _bounds_in(exported))


def export_with(module: Any, inputs: tuple[Any, ...], bounds: Sequence[Bounds]) -> Any:
    if not any(bounds):
        return torch.export.export(module, inputs)
    shapes = torch.export.ShapesCollection()
    for tensor, of_input in zip(tree_leaves(inputs), bounds, strict=True):
        if of_input:
            shapes[tensor] = {
                axis: torch.export.Dim.DYNAMIC(min=least, max=most)
                for axis, (least, most) in of_input.items()
            }
    return torch.export.export(module, inputs, dynamic_shapes=shapes)


def is_dynamic(exported: Any) -> bool:
    return any(_bounds_in(exported))


def _bounds_in(exported: Any) -> list[Bounds]:
    placeholders = exported.graph.find_nodes(op="placeholder")
    specs = exported.graph_signature.input_specs
    found: list[Bounds] = []
    for node, spec in zip(placeholders, specs, strict=True):
        if spec.kind == torch.export.graph_signature.InputKind.USER_INPUT:
            sizes = enumerate(getattr(node.meta["val"], "shape", ()))
            ranges = {
                axis: size.node.shape_env.bound_sympy(size.node.expr)
                for axis, size in sizes
                if isinstance(size, torch.SymInt) and size.node.expr.free_symbols
            }
            found.append({axis: (int(r.lower), int(r.upper)) for axis, r in ranges.items()})
    return found
