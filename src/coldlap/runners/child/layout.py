"""Reads from a program's file what the runtime's metadata does not tell."""

import importlib
import mmap
import struct
from pathlib import Path
from typing import Any

from coldlap.system.serving import RefusalError


def backends_of(path: str) -> list[str]:
    try:
        plans = _plans(path)
        ids = {plan.Delegates(i).Id() for plan in plans for i in range(plan.DelegatesLength())}
        return sorted(name.decode("ascii") for name in ids)
    except (struct.error, IndexError, TypeError, AttributeError, UnicodeDecodeError):
        raise RefusalError(
            "The program is damaged or truncated. Export or copy it again."
        ) from None


def traced_value(path: str, method: str, index: int) -> Any:
    """An input that is no tensor. The runtime takes only the value that it was exported with."""
    plan = next(plan for plan in _plans(path) if plan.Name().decode() == method)
    value = plan.Values(plan.Inputs(index))
    for kind in ("Int", "Double", "Bool"):
        if value.ValType() == getattr(_schema("KernelTypes"), kind):
            scalar = _schema(kind)()
            scalar.Init(value.Val().Bytes, value.Val().Pos)
            return getattr(scalar, f"{kind}Val")()
    raise RefusalError(f"Input {index} is neither a tensor nor a number. Export without it.")


def _plans(path: str) -> list[Any]:
    with Path(path).open("rb") as file:
        program = _schema("Program").GetRootAs(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return [program.ExecutionPlan(i) for i in range(program.ExecutionPlanLength())]


def _schema(name: str) -> Any:
    package = "executorch.exir._serialize.generated.executorch_flatbuffer"
    return getattr(importlib.import_module(f"{package}.{name}"), name)
