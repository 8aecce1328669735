"""The Core ML config, for iPhones."""

from typing import Any

import coremltools
from executorch.backends.apple.coreml.compiler import CoreMLBackend
from executorch.backends.apple.coreml.partition import CoreMLPartitioner

from coldlap.export.child.eager import build
from coldlap.export.child.lowering import lower
from coldlap.system.serving import Progress


def export(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    eager = build(order)
    specs = CoreMLBackend.generate_compile_specs(
        compute_precision=coremltools.precision.FLOAT16,
        compute_unit=coremltools.ComputeUnit.ALL,
        minimum_deployment_target=coremltools.target.iOS17,
    )
    partitioner = CoreMLPartitioner(compile_specs=specs)
    return lower(eager, eager.module, partitioner, order["config"]["backend"], progress)
