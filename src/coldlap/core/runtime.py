"""A runtime: one build of ExecuTorch that runs programs."""

from pathlib import Path
from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from coldlap.core.base import Name, Record, Spec

INSTALLED = "installed"
"""The name of the runtime that is coldlap's own Python environment."""

_SOURCES = ("python", "folder", "archive", "url", "repository")


class RuntimeSpec(Spec):
    """Where a runtime comes from, as its file in the lab says: exactly one source."""

    name: Name
    description: str = ""
    python: Path | None = None
    """The interpreter of an environment with ExecuTorch, for the host."""
    folder: Path | None = None
    archive: Path | None = None
    url: str | None = Field(None, pattern=r"^https?://")
    sha256: str | None = Field(None, pattern=r"^[0-9a-fA-F]{64}$")
    sha256_url: str | None = Field(None, pattern=r"^https?://")
    """Where the checksum is published, for a URL whose content moves on."""
    repository: str | None = None
    branch: str = "main"
    build: str | None = None
    """A shell command that builds a checkout of the repository into `$COLDLAP_OUT`."""
    build_timeout_s: PositiveFloat = 3600
    commit: str | None = None
    export_python: Path | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(getattr(self, source) is not None for source in _SOURCES) != 1:
            raise ValueError(f"give exactly one of {', '.join(_SOURCES)}")
        if self.url and not (self.sha256 or self.sha256_url):
            raise ValueError("a url needs sha256, or sha256_url if its content moves on")
        if bool(self.repository) != bool(self.build):
            raise ValueError("repository and build go together")
        return self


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
