"""Vulkan, for a GPU."""

from typing import Any

from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

from coldlap.export.child.tools import is_dynamic, lower_to


def lower(exported: Any, calibration: Any, *, force_fp16: bool = False) -> Any:
    options = {"force_fp16": force_fp16, "require_dynamic_shapes": is_dynamic(exported)}
    return lower_to(exported, VulkanPartitioner(options))
