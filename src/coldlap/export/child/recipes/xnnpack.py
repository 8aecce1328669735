"""XNNPACK, in float32, float16 or 8 bits."""

from collections.abc import Sequence
from typing import Any

from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

from coldlap.export.child import precision, tools
from coldlap.export.child.recipe import Calibration
from coldlap.export.child.recipes.xnnpack_quantizers import quantizer_for
from coldlap.system.serving import RefusalError


def lower(
    exported: Any,
    calibration: Calibration,
    *,
    module: Any,
    quantize: bool = False,
    dynamic: bool = False,
    per_channel: bool = True,
    correct_biases: bool = True,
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
        quantizer = quantizer_for(exported, kept, per_channel=per_channel, dynamic=dynamic)
        if dynamic:
            exported = tools.quantize(exported, quantizer, [exported.example_inputs[0]])
        else:
            # Noise says nothing about the means that real inputs give.
            correct_biases &= not calibration.is_noise
            exported = tools.quantize(exported, quantizer, calibration, correct_biases)
    return tools.lower_to(exported, XnnpackPartitioner())
