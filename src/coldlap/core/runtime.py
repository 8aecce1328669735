"""A runtime: one build of ExecuTorch that runs programs."""

from pathlib import Path

from coldlap.core.base import Record

INSTALLED = "installed"
"""The name of the runtime that is coldlap's own Python environment."""


class Build(Record):
    """What a runtime's name stood for when a run resolved it."""

    name: str
    sha256: str
    path: Path
    """The interpreter of a Python environment, or the folder that keeps the build's files."""
    commit: str | None = None
    version: str | None = None
    export_python: Path | None = None
    """The interpreter that exports for it, where that is not coldlap's own."""
