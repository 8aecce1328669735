"""Why a runtime cannot run a program: the operators and back ends that it lacks."""

from coldlap.core.errors import InputError, ProgramError
from coldlap.core.job import Export, Request
from coldlap.core.program import Program
from coldlap.core.runtime import Build, RuntimeSpec
from coldlap.lab.models import is_program
from coldlap.runners.base import Runner
from coldlap.runners.layout import backends_of, operators_of
from coldlap.runtimes.contents import (
    missing_from,
    missing_from_build,
    missing_from_wheels,
    missing_message,
)
from coldlap.runtimes.python import environment_of


def unsupported_by_runtime(request: Request, export: Export, spec: RuntimeSpec) -> str | None:
    """The reason to skip it, as far as that can be told without fetching or building anything."""
    missing = []
    if spec.from_wheel:
        missing = missing_from_wheels(_needed_by(export))
    elif spec.python and spec.python.exists() and export.lowering and export.lowering.backend:
        libraries = environment_of(spec.python).libraries
        missing = missing_from(libraries, [export.lowering.backend]) if libraries else []
    return _reason(request, export, spec, missing)


def unsupported_by_build(
    request: Request, export: Export, spec: RuntimeSpec, build: Build, runner: Runner
) -> str | None:
    try:
        missing = missing_from_build(build, runner, _needed_by(export))
    except ProgramError:
        return None  # The build lacks the runner itself, which fails the job and skips nothing.
    return _reason(request, export, spec, missing, build)


def require_support(build: Build, runner: Runner, program: Program) -> None:
    """For an exported program, which may need more than its config says."""
    needed = [*backends_of(program.path), *operators_of(program.path)]
    if missing := missing_from_build(build, runner, needed):
        raise ProgramError(missing_message(build.name, missing, bool(build.architecture), build))


def _reason(
    request: Request,
    export: Export,
    spec: RuntimeSpec,
    missing: list[str],
    build: Build | None = None,
) -> str | None:
    """A lab's model is skipped, so that the others go on. A file was asked for outright."""
    reason = missing_message(spec.name, missing, spec.from_wheel, build) if missing else None
    if reason and export.model.source.pte and any(map(is_program, request.models)):
        raise InputError(f"{export.model.name} cannot run. {reason}")
    return reason


def _needed_by(export: Export) -> list[str]:
    if path := export.model.source.pte:
        return [*backends_of(path), *operators_of(path)]
    config = export.lowering
    return [*filter(None, [config.backend]), *config.operators] if config else []
