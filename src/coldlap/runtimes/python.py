"""Runtimes that are Python environments."""

import sys
from functools import cache
from pathlib import Path

from coldlap.core.base import Record
from coldlap.core.errors import InputError
from coldlap.core.runtime import INSTALLED, Build, RuntimeSpec
from coldlap.runtimes import probe
from coldlap.system.child import run_command


class Environment(Record):
    versions: dict[str, str]
    sha256: str
    commit: str | None
    libraries: tuple[Path, ...] = ()


def resolve_python(spec: RuntimeSpec) -> Build:
    python = interpreter_at(spec.python or Path(sys.executable))
    environment = environment_of(python)
    return Build(
        name=spec.name,
        sha256=environment.sha256,
        path=python,
        commit=spec.commit or environment.commit,
        version=environment.versions["executorch"],
        export_python=spec.export_python,
    )


def installed_release() -> RuntimeSpec:
    """What `installed` stands for on a device: the release that coldlap's own environment has."""
    release = environment_of(None).versions["executorch"].partition("+")[0]
    return RuntimeSpec(name=INSTALLED, release=release)


def interpreter_at(path: Path) -> Path:
    """Returns the interpreter of an environment, which may be named by its folder."""
    return path / "bin" / "python" if path.is_dir() else path


def environment_of(python: Path | None) -> Environment:
    """Describes a Python environment, where None stands for coldlap's own."""
    found = _probed(interpreter_at(python)) if python and python != Path(sys.executable) else _own()
    if "executorch" not in found.versions:
        where = python or sys.executable
        raise InputError(f"{where} has no ExecuTorch. Run: {where} -m pip install executorch")
    return found


@cache
def _own() -> Environment:
    return Environment.model_validate(probe.describe())


def _probed(python: Path) -> Environment:
    try:
        # As text, so that the modules beside that file cannot shadow the environment's own.
        finished = run_command([python, "-I", "-c", Path(probe.__file__).read_text()], 60)
        return Environment.model_validate_json(finished.output.strip().rpartition("\n")[2])
    except OSError as error:
        cause = error.strerror
    except ValueError:
        cause = finished.output.strip().rpartition("\n")[2] or "it gave no answer"
    raise InputError(f"{python} does not run as Python ({cause}). Correct the runtime's file.")
