"""Core ML, for iPhones."""

from typing import Any

import coremltools
from executorch.backends.apple.coreml.compiler import CoreMLBackend
from executorch.backends.apple.coreml.partition import CoreMLPartitioner

from coldlap.export.child.tools import lower_to


def lower(exported: Any, calibration: Any) -> Any:
    specs = CoreMLBackend.generate_compile_specs(
        compute_precision=coremltools.precision.FLOAT16,
        compute_unit=coremltools.ComputeUnit.ALL,
        minimum_deployment_target=coremltools.target.iOS17,
    )
    return lower_to(exported, CoreMLPartitioner(compile_specs=specs))
