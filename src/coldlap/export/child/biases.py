"""Bias correction, after Nagel et al., "Data-Free Quantization" (2019).

Rounding a layer's weights shifts the mean of each of its output channels, and no choice of ranges
undoes that. So the shift is measured during calibration, and taken out of the layer's bias.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_ATEN = torch.ops.aten
_LAYERS = (_ATEN.linear.default, _ATEN.conv1d.default, _ATEN.conv2d.default)


@contextmanager
def correcting_biases(observed: Any) -> Iterator[None]:
    """Corrects a module from `prepare_pt2e` for the samples that it is called with meanwhile."""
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
    """Its weights come through an observer, so they will be rounded, and its bias is its own."""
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
