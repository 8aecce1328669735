"""XNNPACK, in float32, float16 or 8 bits."""

from collections.abc import Sequence
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer

from coldlap.export.child import precision, tools
from coldlap.system.serving import RefusalError

_WITH_SCALARS = (torch.ops.aten.add.Tensor, torch.ops.aten.mul.Tensor)


def lower(
    exported: Any,
    calibration: Sequence[tuple[Any, ...]],
    *,
    module: Any,
    quantize: bool = False,
    dynamic: bool = False,
    per_channel: bool = True,
    fp16: bool = False,
    keep_float: Sequence[str] = (),
) -> Any:
    if fp16 and quantize:
        raise RefusalError("The settings fp16 and quantize exclude each other. Remove one.")
    if dynamic and not quantize:
        raise RefusalError("The setting dynamic needs 'quantize: true'. Add it.")
    kept = precision.modules_named(module, keep_float)
    if fp16:
        exported = tools.export_like(precision.in_float16(module, kept), exported)
    if quantize:
        scheme = xnnpack_quantizer.get_symmetric_quantization_config(
            is_per_channel=per_channel, is_dynamic=dynamic
        )
        quantizer = _FloatQuantizer().set_global(scheme)
        quantizer.set_filter_function(lambda node: not precision.is_inside(node, kept))
        samples = [exported.example_inputs[0]] if dynamic else calibration
        exported = tools.quantize(exported, quantizer, samples)
    return tools.lower_to(exported, XnnpackPartitioner())


class _FloatQuantizer(xnnpack_quantizer.XNNPACKQuantizer):  # type: ignore[misc]
    """Leaves arithmetic on integers alone.

    ExecuTorch's quantizer turns the number in each `x + 1` into a float tensor. Where `x` holds
    indices, as a transformer's positions and mask do, the sum can then index nothing.
    """

    def transform_for_annotation(self, model: Any) -> Any:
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
