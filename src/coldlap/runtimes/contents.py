"""Which of the operators and back ends that a program needs a runtime lacks.

Kernels and back ends register under their names, so the names stand in a runtime's binaries. That
can be read on any machine, whatever the device's architecture.
"""

import mmap
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from coldlap.core.runtime import Build
from coldlap.runners.base import Runner

_WHEELS_BACKEND = "XnnpackBackend"
_LLAMA = "llama::"


def missing_from_wheels(names: Iterable[str]) -> list[str]:
    """What no wheel's SDK has, which is known before one is fetched."""
    return [
        name
        for name in names
        if name.startswith(_LLAMA) or not (_is_operator(name) or name == _WHEELS_BACKEND)
    ]


def missing_from_build(build: Build, runner: Runner, names: Iterable[str]) -> list[str]:
    """Nothing is held against a runner that is a script, or that is not among the build's files."""
    files = runner.files(build)
    executable = files.get(runner.executable or "")
    if not executable:
        return []
    with executable.open("rb") as file:
        is_binary = file.read(4) == b"\x7fELF"
    return missing_from(tuple(files.values()), names) if is_binary else []


def missing_from(binaries: tuple[Path, ...], names: Iterable[str]) -> list[str]:
    return [name for name in names if not any(_holds(path, name) for path in binaries)]


def missing_message(runtime: str, missing: list[str], from_wheel: bool) -> str:
    if any(name.startswith(_LLAMA) for name in missing):
        way_on = (
            "Use the config xnnpack_8da4w_basic, which quantizes a float checkpoint and needs no "
            "custom operators, or add ExecuTorch's llama_main to the lab, as docs/runtimes.md "
            "shows."
        )
    else:
        way_on = (
            "Export without it, or build a runner against an ExecuTorch that has it, as "
            "docs/runtimes.md shows."
        )
    whence = ", made from ExecuTorch's wheel," if from_wheel else ""
    names = ", ".join(name if _is_operator(name) else f"the back end {name}" for name in missing)
    return f"The runtime {runtime}{whence} lacks {names}. {way_on}"


def _is_operator(name: str) -> bool:
    return "::" in name


@lru_cache(maxsize=8192)
def _holds(path: Path, name: str) -> bool:
    if not path.stat().st_size:
        return False
    # An operator that is named without its overload stands for any.
    endings = ["\0", "."] if _is_operator(name) and "." not in name else ["\0"]
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(f"{name}{ending}".encode()) >= 0 for ending in endings)
