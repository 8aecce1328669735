"""What the recipes for ordinary models share: lower a graph to a backend, save it, check it."""

from pathlib import Path
from typing import Any

import torch
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch.utils._pytree import tree_leaves

from coldlap.export.child import checks
from coldlap.export.child.eager import Eager, trying
from coldlap.runners.child.engine import PTE, Loaded
from coldlap.system.serving import Progress


def lower(
    eager: Eager, graph: Any, partitioner: Any, backend: str, progress: Progress
) -> dict[str, Any]:
    """`graph` is the eager model, or its quantized form."""
    with torch.no_grad(), trying(eager.draw()) as inputs:
        expected = tree_leaves(eager.module(*inputs))
    checks.require_alive(expected)
    progress(f"lowering to {backend}")
    edge = to_edge_transform_and_lower(
        torch.export.export(graph, inputs),
        partitioner=[partitioner],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    check = {"backends": [backend], "delegated_share": checks.delegated_share(edge)}
    with Path(PTE).open("wb") as file:
        edge.to_executorch().write_to_file(file)
    if unchecked := checks.cannot_run([backend]):
        return check | {"unchecked": unchecked}
    progress("checking")
    got = Loaded(PTE).method(tree_leaves(inputs))
    return check | {"loads": True, "sqnr_db": checks.sqnr_db(expected, got)}
