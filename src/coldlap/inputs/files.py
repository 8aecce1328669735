"""Reads the arrays in a user's `.npz`, `.npy`, `.safetensors` or `.pt` file. None can run code."""

import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors

from coldlap.core.errors import InputError, ProgramError
from coldlap.inputs.arrays import Array, has_numbers, tensor_of
from coldlap.runners.values import Tensor, Value, decode
from coldlap.system.remote import Remote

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
    except (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error, ProgramError) as error:
        cause = str(error).rstrip(".")
        raise InputError(f"Cannot read the inputs in {name}: {cause}. Save it again.") from None


def _npz(path: Path, name: Path) -> Arrays:
    found: dict[str, Value] = {}
    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
            raise _too_large(name)
        for member in archive.namelist():
            with archive.open(member) as file:
                # numpy.savez pickles a None, which is told by its header and never unpickled.
                is_none = b"'descr': '|O', 'fortran_order': False, 'shape': ()" in file.read(128)
                file.seek(0)
                value = None if is_none else _tensor(np.lib.format.read_array(file))
            found[member.removesuffix(".npy")] = value
    return Arrays(found)


def _npy(path: Path, name: Path) -> Arrays:
    return Arrays({"0": _tensor(np.lib.format.open_memmap(path, mode="r"))})


def _tensor(array: Array) -> Tensor:
    if not has_numbers(array.dtype.name):
        raise ValueError(f"it holds an array of {array.dtype}, which is no type of tensor")
    return tensor_of(array, array.dtype.name)


def _safetensors(path: Path, name: Path) -> Arrays:
    try:
        found = {
            key: Tensor(_SAFETENSORS[each["dtype"]], tuple(each["shape"]), bytes(each["data"]))
            for key, each in safetensors.deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
        }
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(error) from None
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
