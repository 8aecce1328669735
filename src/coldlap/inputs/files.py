"""Reads the arrays in a user's `.npz`, `.npy`, `.safetensors`, `.pt` or bundled `.bpte` file."""

import math
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import safetensors

from coldlap.core.errors import InputError
from coldlap.inputs.arrays import Array, has_numbers, row_by_row, tensor_of
from coldlap.runners import schemas
from coldlap.runners.schemas import listed
from coldlap.runners.values import DTYPES, Tensor, Value, decode, dtype_named
from coldlap.system.child import Remote

MAX_BYTES = 2**30

_FORMATS = "Give a .npz, .npy, .safetensors or .pt file."
_SAFETENSORS = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3": "float8_e4m3fn",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


class Arrays(NamedTuple):
    by_name: dict[str, Value]
    ordered: bool = True
    """Whether the format keeps them in the order in which they were saved."""


def require_readable(path: Path) -> None:
    if path.suffix.lower() not in _READERS:
        raise InputError(f"Inputs cannot be read from {path}. {_FORMATS}")
    if not path.is_file():
        raise InputError(f"The file of inputs {path} does not exist. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)


def read_arrays(path: Path, shown_as: Path | None = None) -> Arrays:
    """`shown_as` is the file that the user named, where `path` is its copy."""
    name = shown_as or path
    try:
        return _READERS[name.suffix.lower()](path, name)
    except InputError:
        raise
    except Exception as error:  # NumPy and zipfile meet a false header with errors of any type.
        cause = str(error).partition("\n")[0].rstrip(".")[:300] or "it is damaged"
        raise InputError(f"Cannot read the inputs in {name}: {cause}. Save it again.") from None


def _npz(path: Path, name: Path) -> Arrays:
    found: dict[str, Value] = {}
    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
            raise _too_large(name)
        # numpy.savez writes the arrays that it was given by position last, as arr_0 and so on.
        for member in sorted(archive.infolist(), key=lambda each: each.filename[:4] != "arr_"):
            with archive.open(member) as file:
                found[member.filename.removesuffix(".npy")] = _value(file, member.file_size)
    return Arrays(found)


def _npy(path: Path, name: Path) -> Arrays:
    with path.open("rb") as file:
        return Arrays({"0": _value(file, path.stat().st_size)})


def _value(file: IO[bytes], size: int) -> Value:
    """Reads one array, after holding its header against the bytes that are really there."""
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject and not shape:
        return None  # numpy.savez pickles a None, which is never unpickled here.
    stated, held = math.prod(shape) * dtype.itemsize, size - file.tell()
    if stated != held and not dtype.hasobject:
        raise ValueError(f"the header of an array states {stated:,} bytes, and {held:,} follow")
    file.seek(0)
    return _tensor(npy.read_array(file))


def _tensor(array: Array) -> Tensor:
    if not has_numbers(array.dtype.name):
        raise ValueError(f"it holds an array of {array.dtype}, which is no type of tensor")
    return tensor_of(array, array.dtype.name)


def _safetensors(path: Path, name: Path) -> Arrays:
    found: dict[str, Value] = {}
    for key, each in safetensors.deserialize(path.read_bytes()):  # type: ignore[no-untyped-call]
        if each["dtype"] not in _SAFETENSORS:
            raise ValueError(f"it holds an array of {each['dtype']}, which no program takes")
        found[key] = Tensor(_SAFETENSORS[each["dtype"]], tuple(each["shape"]), bytes(each["data"]))
    return Arrays(dict(sorted(found.items())), ordered=False)


def _pt(path: Path, name: Path) -> Arrays:
    with (
        tempfile.NamedTemporaryFile() as values,
        Remote("coldlap.runners.child.values:TorchFile") as child,
    ):
        names = child.call("Reading it", 600, "convert", source=str(path), target=values.name)
        return Arrays(dict(zip(names, decode(Path(values.name).read_bytes()), strict=True)))


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} holds over 1 GiB. Give a file with the inputs of one inference.")


_READERS = {".npz": _npz, ".npy": _npy, ".safetensors": _safetensors, ".pt": _pt, ".pth": _pt}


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
        *(list(map(_bundled_value, listed(case, field))) for field in ("Inputs", "ExpectedOutputs"))
    )


def _bundled_value(holder: Any) -> Value:
    kind, value = schemas.member(schemas.generated(schemas.BUNDLE), "ValueUnion", holder)
    if kind != "Tensor":
        number: Value = getattr(value, f"{kind}Val")()
        return number
    dtype, shape = dtype_named(value.ScalarType()), tuple(listed(value, "Sizes"))
    # A bundle holds a tensor's whole storage, which is longer if the tensor is a slice.
    data = schemas.bytes_of(value, "Data")[: math.prod(shape) * DTYPES[dtype][1]]
    return row_by_row(Tensor(dtype, shape, data), listed(value, "DimOrder") or range(len(shape)))
