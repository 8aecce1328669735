"""Why a runtime cannot run a program: the operators and back ends that it lacks."""

from coldlap.core.errors import ProgramError
from coldlap.core.job import Export
from coldlap.core.program import Program
from coldlap.core.runtime import Build, RuntimeSpec
from coldlap.runners.base import Runner
from coldlap.runners.layout import backends_of, operators_of
from coldlap.runtimes import contents
from coldlap.runtimes.python import environment_of


def unsupported_by_runtime(spec: RuntimeSpec, export: Export) -> str | None:
    """As far as can be told without fetching or building anything."""
    missing = []
    if spec.from_wheel:
        missing = contents.missing_from_wheels(_needed_by(export))
    elif spec.python and spec.python.exists() and export.lowering and export.lowering.backend:
        libraries = environment_of(spec.python).libraries
        missing = contents.missing_from(libraries, [export.lowering.backend]) if libraries else []
    return contents.missing_message(spec.name, missing, spec.from_wheel) if missing else None


def unsupported_by_build(build: Build, runner: Runner, export: Export) -> str | None:
    try:
        return _unsupported(build, runner, _needed_by(export))
    except ProgramError as error:  # The build lacks the runner itself.
        return str(error)


def require_support(build: Build, runner: Runner, program: Program) -> None:
    """For an exported program, which may need more than its config says."""
    if reason := _unsupported(
        build, runner, [*backends_of(program.path), *operators_of(program.path)]
    ):
        raise ProgramError(reason)


def _unsupported(build: Build, runner: Runner, names: list[str]) -> str | None:
    missing = contents.missing_from_build(build, runner, names)
    return (
        contents.missing_message(build.name, missing, bool(build.architecture)) if missing else None
    )


def _needed_by(export: Export) -> list[str]:
    if path := export.model.source.pte:
        return [*backends_of(path), *operators_of(path)]
    config = export.lowering
    return [*filter(None, [config.backend]), *config.operators] if config else []
