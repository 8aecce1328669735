"""Which of the operators and back ends that a program needs a runtime lacks.

Kernels and back ends register under their names, so the names stand in a runtime's binaries. That
can be read on any machine, whatever the device's architecture.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from coldlap.core.runtime import Build
from coldlap.runners.base import Runner
from coldlap.runners.native import LANGUAGE_OPERATORS
from coldlap.system.files import holds_text, is_binary

NO_KERNELS_FILE = "no_language_kernels.txt"
"""In a build from a wheel, says why it has no language kernels."""

_WHEELS_BACKEND = "XnnpackBackend"


def missing_from_wheels(names: Iterable[str]) -> list[str]:
    """The back ends that no wheel's SDK has, which is known before one is fetched."""
    return [name for name in names if not (_is_operator(name) or name == _WHEELS_BACKEND)]


def missing_from_build(build: Build, runner: Runner, names: Iterable[str]) -> list[str]:
    """Returns the names that the runner's binaries lack. A script is assumed to lack none."""
    files = runner.files(build)
    executable = files.get(runner.executable or "")
    if not executable or not is_binary(executable):
        return []
    return missing_from(tuple(files.values()), names)


def missing_from(binaries: tuple[Path, ...], names: Iterable[str]) -> list[str]:
    return [name for name in names if not any(_holds(path, name) for path in binaries)]


def missing_message(runtime: str, missing: list[str], from_wheel: bool, build: Build | None) -> str:
    mend = "Export without it, or build a runner against an ExecuTorch that has it"
    if build and any(name.startswith(LANGUAGE_OPERATORS) for name in missing):
        mend = "Name another release with --runtime, or build a runner with the language kernels"
        if (why := build.path / NO_KERNELS_FILE).is_file():
            mend = f"{why.read_text()} {mend}"
    whence = ", made from ExecuTorch's wheel," if from_wheel else ""
    names = ", ".join(name if _is_operator(name) else f"the back end {name}" for name in missing)
    return f"The runtime {runtime}{whence} lacks {names}. {mend}, as docs/runtimes.md shows."


def _is_operator(name: str) -> bool:
    return "::" in name


@lru_cache(maxsize=8192)
def _holds(path: Path, name: str) -> bool:
    # An operator that is named without its overload stands for any.
    endings = ["\0", "."] if _is_operator(name) and "." not in name else ["\0"]
    return any(holds_text(path, name + ending) for ending in endings)
