"""Leaves a model's own inputs beside its program, for laps to be fed."""

from pathlib import Path
from typing import Any

from torch.utils._pytree import tree_leaves

from coldlap.export.child.eager import Eager, build
from coldlap.runners.child.values import write_values
from coldlap.system.serving import Progress


def save(eager: Eager) -> dict[str, Any]:
    """Gives the fields of the program's `Check` that describe them."""
    write_values(Path("inputs.clv"), tree_leaves(eager.sample))
    return {
        "input_names": eager.signature.names_of(eager.sample),
        "inputs_from": eager.sample_from,
        "warnings": eager.warnings,
    }


def save_alone(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    return {"check": save(build(order))}
