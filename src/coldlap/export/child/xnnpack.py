"""The XNNPACK configs of ordinary models."""

from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from coldlap.export.child.eager import Eager, build, trying
from coldlap.export.child.lowering import lower
from coldlap.system.serving import Progress

_CALIBRATIONS = 8


def export(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    eager, config = build(order), order["config"]
    graph = _quantized(eager, progress) if config["settings"].get("quantize") else eager.module
    return lower(eager, graph, XnnpackPartitioner(), config["backend"], progress)


def _quantized(eager: Eager, progress: Progress) -> Any:
    progress("quantizing")
    scheme = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(scheme)
    with trying(eager.draw()) as inputs:
        traced = torch.export.export(eager.module, inputs).module()
    observed = prepare_pt2e(traced, quantizer)
    with torch.no_grad():
        for _ in range(_CALIBRATIONS):
            observed(*eager.draw())
    return convert_pt2e(observed)
