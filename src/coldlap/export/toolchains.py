"""What a config needs of the machine that exports."""

from importlib import metadata
from pathlib import Path

from coldlap.runtimes.python import interpreter_at
from coldlap.system.child import run_command

_PRINT_VERSION = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"


def version_of(package: str, python: Path | None) -> str | None:
    """The version of a toolchain in the environment that exports, where None is coldlap's own."""
    if not python:
        return next((found.version for found in metadata.distributions(name=package)), None)
    finished = run_command([interpreter_at(python), "-I", "-c", _PRINT_VERSION, package], 60)
    return finished.output.split()[-1] if finished.status == 0 else None
