"""Which operators the XNNPACK recipe quantizes, and how."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torchao.quantization.pt2e import MinMaxObserver
from torchao.quantization.pt2e.quantizer import ComposableQuantizer

from coldlap.export.child.precision import is_inside

_ATEN = torch.ops.aten
_WITH_SCALARS = (_ATEN.add.Tensor, _ATEN.mul.Tensor)


def quantizer_for(exported: Any, kept: Collection[str], *, per_channel: bool, dynamic: bool) -> Any:
    def scheme(is_dynamic: bool) -> Any:
        return xnnpack_quantizer.get_symmetric_quantization_config(
            is_per_channel=per_channel, is_dynamic=is_dynamic
        )

    def quantizer(config: Any, takes: Callable[[Any], bool]) -> Any:
        made = _Quantizer().set_global(config)
        return made.set_filter_function(lambda node: takes(node) and not is_inside(node, kept))

    operators = {node.target for node in exported.graph.nodes}
    if dynamic or not {_ATEN.embedding.default, _ATEN.layer_norm.default} <= operators:
        return quantizer(scheme(dynamic), lambda _: True)
    # A text transformer adds a few huge values to its residual stream, in the layer that ends each
    # feed-forward block. One fixed 8-bit scale would round all the other values there to nothing.
    return ComposableQuantizer(
        [
            quantizer(scheme(True), lambda node: _is_linear(node) and _narrows(node)),
            quantizer(_unclipped(scheme(False)), lambda n: _is_linear(n) and not _narrows(n)),
        ]
    )


def _is_linear(node: Any) -> bool:
    return bool(node.target == _ATEN.linear.default)


def _narrows(linear: Any) -> bool:
    outputs, inputs = linear.args[1].meta["val"].shape
    return bool(outputs < inputs)


def _unclipped(config: Any) -> Any:
    """The usual observer clips rare large values, and a transformer depends on them."""
    observer = MinMaxObserver.with_args(eps=2**-12)
    activations = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=activations, output_activation=activations)


class _Quantizer(xnnpack_quantizer.XNNPACKQuantizer):  # type: ignore[misc]
    def annotate(self, model: Any) -> Any:
        # The patterns with a batch norm take seconds to trace, and few graphs still have one.
        if not any("batch_norm" in str(node.target) for node in model.graph.nodes):
            self.SUPPORTED_PATTERNS = [p for p in super().SUPPORTED_PATTERNS if "_bn" not in p.name]
        return super().annotate(model)

    def transform_for_annotation(self, model: Any) -> Any:
        """Leaves arithmetic on integers alone.

        ExecuTorch's quantizer turns the number in each `x + 1` into a float tensor. Where `x` holds
        indices, as a transformer's positions and mask do, the sum can then index nothing.
        """
        on_integers = {
            node: node.target
            for node in model.graph.nodes
            if node.target in _WITH_SCALARS and not node.meta["val"].is_floating_point()
        }
        # It picks nodes by their operator, so these pass for another one meanwhile.
        for node in on_integers:
            node.target = torch.ops.aten.sub.Tensor
        model = super().transform_for_annotation(model)
        for node, target in on_integers.items():
            node.target = target
        model.recompile()
        return model
