"""Files of inputs: reading a user's arrays, and keeping files by their hash.

Kept files are shared through `COLDLAP_PROGRAMS_URL`, as programs are.
"""

import hashlib
import logging
import math
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import safetensors

from coldlap.core.errors import DeviceError, InputError
from coldlap.inputs.arrays import MAX_BYTES, has_numbers, tensor_of, unpacked_bytes
from coldlap.runners.values import Tensor, Value, decode
from coldlap.store.buckets import bucket_at
from coldlap.store.home import Home, known_sha256
from coldlap.system.child import Remote
from coldlap.system.files import replacing, sha256_of

log = logging.getLogger(__name__)
FOLDER = "inputs"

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
        raise InputError(
            f"Inputs cannot be read from {path}. Give a .npz, .npy, .safetensors or .pt file."
        )
    if not path.is_file():
        raise InputError(f"The file of inputs {path} does not exist. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)


def read_arrays(path: Path, shown_as: Path | None = None) -> Arrays:
    """The arrays in a file. Where `path` is a copy, `shown_as` is the file that the user named."""
    name = shown_as or path
    try:
        arrays = unpacked_bytes(path) <= MAX_BYTES and _READERS[name.suffix.lower()](path)
    except Exception as error:  # NumPy and zipfile meet a false header with errors of any type.
        cause = str(error).partition("\n")[0].rstrip(".")[:300] or "it is damaged"
        raise InputError(f"Cannot read the inputs in {name}: {cause}. Save it again.") from None
    if not arrays:
        raise _too_large(name)
    return arrays


def keep(home: Home, content: bytes, *, share: bool = True) -> Path:
    """Keeps a file under its hash. A damaged copy is replaced, here and where it is shared."""
    path = home.path / FOLDER / hashlib.sha256(content).hexdigest()
    if _is_intact(home, path):
        path.touch()
    else:
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    if share and home.programs_url:
        bucket, key = bucket_at(home.programs_url), f"{FOLDER}/{path.name}"
        try:
            with tempfile.TemporaryDirectory(prefix="coldlap-") as folder:
                copy = Path(folder, "copy")
                if not bucket.get(key, copy) or sha256_of(copy) != path.name:
                    bucket.put_file(key, path)
        except DeviceError as error:
            log.warning("%s The inputs are not shared yet.", error)
    return path


def find(home: Home, sha256: str) -> Path | None:
    path = home.path / FOLDER / sha256
    if not _is_intact(home, path) and home.programs_url:
        bucket_at(home.programs_url).get(f"{FOLDER}/{sha256}", path)
    return path if _is_intact(home, path) else None


def prune(home: Home, unused_s: float) -> None:
    """Removes unused files. Each run makes its inputs again, so only `reproduce` can miss them."""
    for path in (home.path / FOLDER).glob("*"):
        if time.time() - path.stat().st_mtime > unused_s:
            path.unlink(missing_ok=True)


def _is_intact(home: Home, path: Path) -> bool:
    return path.is_file() and known_sha256(home, path) == path.name


def _npz(path: Path) -> Arrays:
    found: dict[str, Value] = {}
    with zipfile.ZipFile(path) as archive:
        # numpy.savez writes the arrays that it was given by position last, as arr_0 and so on.
        for member in sorted(archive.infolist(), key=lambda each: each.filename[:4] != "arr_"):
            with archive.open(member) as file:
                found[member.filename.removesuffix(".npy")] = _value(file, member.file_size)
    return Arrays(found)


def _npy(path: Path) -> Arrays:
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
    array = npy.read_array(file)
    if not has_numbers(array.dtype.name):
        raise ValueError(f"it holds an array of {array.dtype}, which is not a type of tensor")
    return tensor_of(array, array.dtype.name)


def _safetensors(path: Path) -> Arrays:
    found: dict[str, Value] = {}
    for key, each in safetensors.deserialize(path.read_bytes()):  # type: ignore[no-untyped-call]
        if each["dtype"] not in _SAFETENSORS:
            raise ValueError(f"it holds an array of {each['dtype']}, which no program takes")
        found[key] = Tensor(_SAFETENSORS[each["dtype"]], tuple(each["shape"]), bytes(each["data"]))
    return Arrays(dict(sorted(found.items())), ordered=False)


def _pt(path: Path) -> Arrays | None:
    """None if its tensors are too large, which those of a tiny file can be."""
    with (
        tempfile.NamedTemporaryFile() as values,
        Remote("coldlap.runners.child.values:TorchFile") as child,
    ):
        files = {"source": str(path), "target": values.name}
        if (names := child.call("Reading it", 600, "convert", **files, limit=MAX_BYTES)) is None:
            return None
        return Arrays(dict(zip(names, decode(Path(values.name).read_bytes()), strict=True)))


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} holds over 1 GiB. Give a file with the inputs of one inference.")


_READERS: dict[str, Callable[[Path], Arrays | None]] = {
    ".npz": _npz,
    ".npy": _npy,
    ".safetensors": _safetensors,
    ".pt": _pt,
    ".pth": _pt,
}
