"""What a `.pte` says of itself, read without torch. Child processes import this too.

Each function raises `ValueError` if the file is damaged.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from coldlap.runners import schemas
from coldlap.runners.schemas import listed
from coldlap.runners.values import dtype_named

_NUMBERS = {"Int": "int", "Double": "float", "Bool": "boolean"}


class Slot(NamedTuple):
    """One input or output of a method."""

    dtype: str
    """A tensor's type. Otherwise `none`, `int`, `float`, `boolean`, `string` or a kind of list."""
    shape: tuple[int, ...] = ()
    """The upper bound, if it is dynamic."""
    dim_order: tuple[int, ...] = ()
    dynamic: bool = False
    number: int | float | bool | None = None
    """A number that is an input must be the one that the program was exported with."""


class Method(NamedTuple):
    name: str
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    operators: tuple[str, ...]
    """The kernels that it calls, such as `aten::add.out`."""
    backends: tuple[str, ...]
    input_tree: str
    """PyTorch's description of how the arguments were flattened into inputs."""


def methods_of(path: Path) -> dict[str, Method]:
    with opened(path) as (program, _):
        return {each.name: each for each in map(_method, listed(program, "ExecutionPlan"))}


def main_method(methods: dict[str, Method]) -> Method:
    """The one that ExecuTorch's apps call: `forward`, or else the first that takes inputs."""
    return max(methods.values(), key=lambda each: (each.name == "forward", bool(each.inputs)))


def backends_of(path: Path) -> list[str]:
    return sorted({name for method in methods_of(path).values() for name in method.backends})


def operators_of(path: Path) -> list[str]:
    return sorted({name for method in methods_of(path).values() for name in method.operators})


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The root table and the bytes of a program, or of the one inside a bundled program."""
    with schemas.mapped(path) as whole:
        content: Any = whole
        if whole[4:6] == b"BP":
            bundle = schemas.generated(schemas.BUNDLE).BundledProgram.GetRootAs(whole)
            content = schemas.bytes_of(bundle, "Program")
        yield schemas.generated(schemas.PROGRAM).Program.GetRootAs(content), content


def value_at(plan: Any, index: int) -> tuple[str, Any]:
    return schemas.member(schemas.generated(schemas.PROGRAM), "KernelTypes", plan.Values(index))


def _method(plan: Any) -> Method:
    trees = plan.ContainerMetaType()
    return Method(
        name=plan.Name().decode(),
        inputs=tuple(_slot(*value_at(plan, index)) for index in listed(plan, "Inputs")),
        outputs=tuple(_slot(*value_at(plan, index)) for index in listed(plan, "Outputs")),
        operators=tuple(
            b".".join(filter(None, (each.Name(), each.Overload()))).decode()
            for each in listed(plan, "Operators")
        ),
        backends=tuple(sorted({each.Id().decode() for each in listed(plan, "Delegates")})),
        input_tree=((trees and trees.EncodedInpStr()) or b"").decode(),
    )


def _slot(kind: str, value: Any) -> Slot:
    if kind == "Tensor":
        shape, order = (tuple(listed(value, field)) for field in ("Sizes", "DimOrder"))
        return Slot(dtype_named(value.ScalarType()), shape, order, bool(value.ShapeDynamism()))
    if kind in _NUMBERS:
        return Slot(_NUMBERS[kind], number=getattr(value, f"{kind}Val")())
    return Slot("none" if kind == "Null" else kind.lower())
