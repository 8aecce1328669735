"""The steps that most recipes share. A lab's own function may import them too."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
import torch.fx.traceback
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch.utils._pytree import tree_leaves

from coldlap.export.child.signature import Inputs

Bounds = Mapping[int, tuple[int, int]]
"""The least and greatest size of each dynamic dimension of one input."""

_ATEN = torch.ops.aten
_LAYERS = (_ATEN.linear.default, _ATEN.conv1d.default, _ATEN.conv2d.default)


class Calibration(Sequence[Inputs]):
    """Samples that notice being read, which is how a recipe is known to calibrate."""

    def __init__(self, samples: list[Inputs], is_noise: bool) -> None:
        self._samples = samples
        self.is_noise = is_noise
        self.was_read = False

    def __getitem__(self, index: Any) -> Any:
        self.was_read = True
        return self._samples[index]

    def __len__(self) -> int:
        return len(self._samples)


def quantize(
    exported: Any,
    quantizer: Any,
    calibration: Iterable[tuple[Any, ...]],
    correct_biases: bool = False,
) -> Any:
    """The exported model after PT2E quantization."""
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    observed = prepare_pt2e(exported.module(), quantizer)
    with torch.no_grad(), _correcting_biases(observed) if correct_biases else nullcontext():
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


def speed_up_tracing() -> None:
    """Shortens the exports of this process, and does not change their programs."""
    # Tracing makes millions of small objects, which the collector would scan over and over.
    gc.set_threshold(100_000)
    # Each graph pass copies every node's whole history, so the time grows with the square of the
    # number of passes. No entry of that history is ever changed, so the copies can share them.
    if history := getattr(torch.fx.traceback, "NodeSource", None):
        history.__deepcopy__ = lambda entry, _: entry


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


@contextmanager
def _correcting_biases(observed: Any) -> Iterator[None]:
    """Corrects a module from `prepare_pt2e` for the samples that it is called with meanwhile.

    Rounding a layer's weights shifts the mean of each output channel, and no choice of ranges
    undoes that. So the shift is measured, and taken out of the layer's bias, after Nagel et al.,
    "Data-Free Quantization" (2019).
    """
    graph = observed.graph
    layers = [_Layer(observed, node) for node in graph.nodes if _can_be_corrected(node)]
    added = []
    for layer in layers:
        with graph.inserting_before(layer.node):
            added.append(graph.call_function(layer.measure, layer.node.args, layer.node.kwargs))
    observed.recompile()
    yield
    for node in added:
        graph.erase_node(node)
    observed.recompile()
    for layer in layers:
        layer.correct()


def _can_be_corrected(node: Any) -> bool:
    """Whether a node is a layer whose weights will be rounded and whose bias is its own."""
    sources = [getattr(argument, "op", None) for argument in node.args[1:3]]
    is_rounded = node.target in _LAYERS and sources == ["call_module", "get_attr"]
    return is_rounded and len(node.args[2].users) == 1


class _Layer:
    def __init__(self, observed: Any, node: Any) -> None:
        self.node = node
        self._observer = observed.get_submodule(node.args[1].target)
        owner, _, self._bias_name = node.args[2].target.rpartition(".")
        self._owner = observed.get_submodule(owner)
        self._lost, self._count = torch.zeros(()), 0

    def measure(self, values: Any, weights: Any, _bias: Any, *others: Any, **options: Any) -> None:
        """Adds up what rounding the weights would take from each output channel."""
        lost = self.node.target(values, weights - self._rounded(weights), None, *others, **options)
        by_channel = lost.movedim(1 - weights.dim(), 0).reshape(len(weights), -1)
        self._lost = self._lost + by_channel.sum(1)
        self._count += by_channel.shape[1]

    def correct(self) -> None:
        # A new tensor, since the eager model shares the old one.
        bias = getattr(self._owner, self._bias_name) + self._lost / max(self._count, 1)
        setattr(self._owner, self._bias_name, torch.nn.Parameter(bias))

    def _rounded(self, weights: Any) -> Any:
        observer, by_channel = self._observer, (-1, *[1] * (weights.dim() - 1))
        scale, zero = (each.reshape(by_channel) for each in observer.calculate_qparams())
        steps = (weights / scale).round() + zero
        return (steps.clamp(observer.quant_min, observer.quant_max) - zero) * scale
