"""A runtime: one build of ExecuTorch that runs programs."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    PositiveFloat,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from coldlap.core.addresses import without_secrets
from coldlap.core.base import Name, Record, Spec
from coldlap.core.errors import InputError
from coldlap.core.pool import Architecture

INSTALLED = "installed"
"""The name of the runtime that is coldlap's own Python environment."""

LATEST = "latest"
RELEASE = r"\d+\.\d+\.\d+[A-Za-z0-9.+]{0,60}"
"""A version such as 1.6.0 or 1.7.0.dev20270105, which is also the name of its runtime."""

Url = Annotated[str, StringConstraints(pattern=r"^https?://")]

EXECUTORCH = "pytorch/executorch"
"""The repository that every build is of, if perhaps through a fork."""

_REF = r"\w[\w./+~^-]{0,119}"
_SOURCES = ("release", "wheel", "python", "folder", "archive", "url", "repository")


def ref_in(runtime: str) -> str | None:
    return runtime.partition("#")[2] or None


def owner_and_name(repository: str) -> str:
    """`pytorch/executorch` for that text, and for each form of the repository's address."""
    address = without_secrets(repository.strip()).lower()
    parts = re.split(r"[/:]", address.rstrip("/").removesuffix(".git"))
    return "/".join(parts[-2:])


class RuntimeSpec(Spec):
    """Where a runtime comes from, as its file in the lab says: exactly one source."""

    name: Name
    """What commands call it. The default is the file's name."""
    description: str = ""
    """A note for readers."""
    release: str | None = None
    """A version of ExecuTorch, or `latest` for the newest that pip finds at each run."""
    index: Url | None = None
    """Where pip looks for the release, in place of its usual index."""
    wheel: Url | Path | None = Field(None, union_mode="left_to_right")
    """The path or URL of an ExecuTorch wheel. `{architecture}` becomes `aarch64` or `x86_64`."""
    compiler: str | None = None
    """A GCC that compiles the runner for a release or wheel, in place of a fetched one."""
    runner: Name | None = None
    """The runner that the build holds, such as `native` or a plugin's."""
    python: Path | None = None
    """The interpreter of an environment with ExecuTorch, for the host."""
    folder: Path | None = None
    """A folder that holds the build. Each run uses what is in it then."""
    archive: Path | None = None
    """A zip or tar file that holds the build."""
    url: Url | None = None
    """The address of such an archive. It needs `sha256` or `sha256_url`."""
    sha256: str | None = Field(None, pattern=r"^[0-9a-fA-F]{64}$")
    """The checksum that the wheel, archive or download must have."""
    sha256_url: Url | None = None
    """Where `sha256sum`'s output is published, for a URL whose content changes."""
    repository: str | None = None
    """A git repository to build from. It needs `build`."""
    branch: str = "main"
    """The branch of the repository to follow."""
    refs: tuple[str, ...] = ()
    """Patterns of the other branches, tags and pull requests that a run may ask to build."""
    build: str | None = None
    """A shell command that builds the commit `$COLDLAP_COMMIT` into `$COLDLAP_OUT`."""
    build_timeout_s: PositiveFloat = 3600
    """A build that takes longer is ended."""
    commit: str | None = None
    """Pins a repository, or states the commit of a build that has no `commit.txt`."""
    export_python: Path | None = None
    """The interpreter that exports programs for this runtime. The default is coldlap's own."""

    @property
    def from_wheel(self) -> bool:
        return bool(self.release or self.wheel)

    @property
    def ref(self) -> str | None:
        """The branch, pull request or commit that was asked for as `NAME#REF`."""
        return ref_in(self.name) if self.repository else None

    def at(self, ref: str) -> Self:
        """The same runtime at another ref. Its name differs, and so its series do too."""
        if not self.repository:
            raise InputError(
                f"The runtime {self.name} follows no repository, so it cannot be built at {ref!r}. "
                "Name one whose file gives repository and build; see docs/runtimes.md."
            )
        if not re.fullmatch(_REF, ref):
            raise InputError(
                f"{ref!r} is not a branch, pull request or commit. Write it like fix-conv, "
                "pull/12345/head or 1a2b3c4."
            )
        ref = re.sub(r"^refs/(heads/|tags/)?", "", ref)
        is_own = ref == self.branch and not self.commit
        return self if is_own else self.model_copy(update={"name": f"{self.name}#{ref}"})

    @field_validator("wheel", "python", "folder", "archive", "export_python", mode="before")
    @classmethod
    def _no_address_for_a_path(cls, given: object, field: ValidationInfo) -> object:
        """As a path it would be shown whole, with its secrets, when it is not found."""
        if not isinstance(given, str) or "://" not in given:
            return given
        if field.field_name != "wheel":
            raise ValueError("give a path on this machine. An archive's address goes under url")
        if not given.startswith(("http://", "https://")):
            raise ValueError("give a path, or an address that starts with http:// or https://")
        return given

    @field_validator("release")
    @classmethod
    def _whole_version(cls, release: str | None) -> str | None:
        if release is not None and not re.fullmatch(f"{RELEASE}|{LATEST}", release):
            raise ValueError(f"give a version with three numbers, such as 1.6.0, or {LATEST}")
        return release

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(getattr(self, source) is not None for source in _SOURCES) != 1:
            raise ValueError(f"give exactly one of {', '.join(_SOURCES)}")
        if self.url and not (self.sha256 or self.sha256_url):
            raise ValueError("a url needs sha256, or sha256_url if its content moves on")
        if bool(self.repository) != bool(self.build):
            raise ValueError("repository and build go together")
        if self.refs and not self.repository:
            raise ValueError("refs goes only with repository")
        if self.index and not self.release:
            raise ValueError("index goes only with release")
        if self.compiler and not self.from_wheel:
            raise ValueError("compiler goes only with release or wheel")
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_without_secrets(cls, given: object, check: ModelWrapValidatorHandler[Self]) -> Self:
        """An error quotes the wrong value, so it is raised for the values without their secrets."""
        try:
            return check(given)
        except ValidationError:
            if isinstance(given, dict):
                check({key: _shown(value) for key, value in given.items()})
            raise


def _shown(value: object) -> object:
    if isinstance(value, list):
        return list(map(_shown, value))
    return without_secrets(value) if isinstance(value, str) else value


class Build(Record):
    """What a runtime's name stood for when a run resolved it."""

    name: str
    sha256: str
    path: Path
    """The interpreter of a Python environment, or the folder that keeps the build's files."""
    commit: str | None = None
    version: str | None = None
    architecture: Architecture | None = None
    """Set for a build that coldlap compiled from a wheel."""
    export_python: Path | None = None
    """The interpreter that exports for it, where that is not coldlap's own."""
