"""Reads a bundled program (`.bpte`): a program with inputs and the outputs expected for them."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from coldlap.inputs.arrays import row_by_row
from coldlap.runners import schemas
from coldlap.runners.schemas import listed
from coldlap.runners.values import DTYPES, Tensor, Value, dtype_named


class Case(NamedTuple):
    inputs: list[Value]
    expected: list[Value]


def is_bundle(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6)[4:] == b"BP"


def cases_in(path: Path) -> dict[str, Case]:
    """The first test case of each method. Raises `ValueError` if the file is damaged."""
    with schemas.mapped(path) as content:
        root = schemas.generated(schemas.BUNDLE).BundledProgram.GetRootAs(content)
        return {
            suite.MethodName().decode(): _case(suite.TestCases(0))
            for suite in listed(root, "MethodTestSuites")
            if suite.TestCasesLength()
        }


def _case(case: Any) -> Case:
    return Case(
        *(list(map(_value, listed(case, field))) for field in ("Inputs", "ExpectedOutputs"))
    )


def _value(holder: Any) -> Value:
    kind, value = schemas.member(schemas.generated(schemas.BUNDLE), "ValueUnion", holder)
    if kind != "Tensor":
        number: Value = getattr(value, f"{kind}Val")()
        return number
    dtype, shape = dtype_named(value.ScalarType()), tuple(listed(value, "Sizes"))
    # A bundle holds a tensor's whole storage, which is longer if the tensor is a slice.
    data = schemas.bytes_of(value, "Data")[: math.prod(shape) * DTYPES[dtype][1]]
    return row_by_row(Tensor(dtype, shape, data), listed(value, "DimOrder") or range(len(shape)))
