"""Chooses how each job loads its program, from `--set load_mode` and what its runner can do."""

from typing import get_args

from coldlap.core.abilities import LoadMode
from coldlap.core.base import Params
from coldlap.core.errors import InputError, unknown
from coldlap.core.job import Job, Request
from coldlap.core.model import Model
from coldlap.runners.base import Runner

LOAD_MODE = "load_mode"


def load_params(request: Request, model: Model, runner: Runner) -> list[Params]:
    """One set of parameters for each mode that was asked for. The default adds no parameter."""
    modes = runner.abilities.load_modes
    asked = dict.fromkeys(_asked(request, model))
    for mode in asked:
        if mode not in get_args(LoadMode):
            raise unknown(LOAD_MODE, mode, get_args(LoadMode))
    default = _default(model, modes)
    return [{} if mode == default else {LOAD_MODE: mode} for mode in asked] or [{}]


def with_load_mode(job: Job, request: Request, runner: Runner) -> Job:
    """The job with its mode. Once it has a build, only the modes of that build count."""
    model = job.export.model
    modes = runner.load_modes(job.build) if job.build else runner.abilities.load_modes
    if not _asked(request, model):
        return job.but(load_mode=_default(model, modes))
    mode = job.params.get(LOAD_MODE) or _default(model, runner.abilities.load_modes)
    if mode not in modes:
        choices = f"It can load with {' or '.join(modes)}" if modes else "It chooses its own"
        raise InputError(
            f"The {runner.name} runner of the runtime {job.runtime} cannot give "
            f"{LOAD_MODE}={mode} on {job.pool.name}. {choices}. Leave {LOAD_MODE} out, or use "
            "a release on a phone or a board, which has every mode."
        )
    return job.but(load_mode=mode)


def _asked(request: Request, model: Model) -> list[str]:
    is_the_models_own = LOAD_MODE in model.params or LOAD_MODE in model.dynamic
    return [] if is_the_models_own else [str(each) for each in request.params.get(LOAD_MODE, ())]


def _default(model: Model, modes: tuple[LoadMode, ...]) -> LoadMode | None:
    """ExecuTorch's Android library maps a language model."""
    return "mmap" if model.is_language and "mmap" in modes else next(iter(modes), None)
