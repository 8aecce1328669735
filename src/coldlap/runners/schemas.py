"""Readers for ExecuTorch's FlatBuffers, which its own `flatc` generates from its own schemas.

The wheel ships generated code for programs only, and importing that imports torch.
"""

import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from mmap import ACCESS_READ, mmap
from pathlib import Path
from types import ModuleType
from typing import Any

from coldlap.core.errors import StoreError

PROGRAM = "exir/_serialize/program.fbs"
WEIGHTS = "extension/flat_tensor/serialize/flat_tensor.fbs"
BUNDLE = "devtools/bundled_program/serialize/bundled_program_schema.fbs"
XNNPACK = "backends/xnnpack/serialization/schema.fbs"


@cache
def generated(schema: str) -> Any:
    """The module for a schema, which is named by its path in the `executorch` package."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--python", "--gen-onefile", "--gen-all", "-o", folder]
        command = [_installed("data/bin/flatc"), *options, _installed(schema)]
        if (ended := subprocess.run(command, check=False, capture_output=True)).returncode:
            raise StoreError(
                f"ExecuTorch's flatc failed: {ended.stderr.decode(errors='replace').strip()} "
                f"Check that {tempfile.gettempdir()} has free space."
            )
        source = next(Path(folder).glob("*_generated.py")).read_text()
    module = ModuleType(schema)
    exec(source, vars(module))
    return module


@contextmanager
def mapped(path: Path) -> Iterator[mmap]:
    """A file's bytes. Reading past their end, as a damaged file leads to, is a `ValueError`."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        try:
            yield content
        except (struct.error, IndexError, TypeError, AttributeError) as error:
            raise ValueError(error) from None


def listed(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(at) for at in range(getattr(table, f"{field}Length")())]


def bytes_of(table: Any, field: str) -> bytes:
    return bytes(getattr(table, f"{field}AsNumpy")()) if getattr(table, f"{field}Length")() else b""


def member(schema: Any, union: str, holder: Any) -> tuple[str, Any]:
    """The name of the type that a table holds in its union `val`, and the value."""
    names = {code: name for name, code in vars(getattr(schema, union)).items() if name[0] != "_"}
    if not (name := names.get(holder.ValType())):
        raise ValueError(f"the kind of value {holder.ValType()} is unknown")
    value, place = getattr(schema, name)(), holder.Val()
    value.Init(place.Bytes, place.Pos)
    return name, value


def _installed(name: str) -> str:
    spec = find_spec("executorch")
    for folder in (spec and spec.submodule_search_locations) or ():
        if Path(folder, name).exists():
            return str(Path(folder, name))
    raise FileNotFoundError(f"ExecuTorch's {name} is not installed. Install executorch again.")
