"""Turns a request into a plan of jobs. All that is wrong with the request is found here."""

import uuid
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from coldlap.core.errors import InputError, unknown
from coldlap.core.inputs import GivenFile
from coldlap.core.job import Export, Job, Plan
from coldlap.core.model import Model
from coldlap.core.pool import Pool
from coldlap.core.request import Request, is_program
from coldlap.core.requirement import requirements_in
from coldlap.export.given import require_program
from coldlap.inputs.fitting import kept_file
from coldlap.lab.feeds import at_sizes, context_of, feeds_of, require_room
from coldlap.lab.file_names import job_id
from coldlap.lab.lab import Lab
from coldlap.lab.models import model_of_file
from coldlap.lab.needs import (
    obstacle,
    require_data,
    require_metric,
    require_plausible_inputs,
    require_weights,
    unsupported_by_runtime,
)
from coldlap.lab.runtimes import Choice, choose, resolved
from coldlap.lab.sweep import (
    CONTEXT,
    combinations,
    context_params,
    load_params,
    require_known,
    with_load_mode,
)
from coldlap.store import uploads
from coldlap.store.home import Home

MAX_JOBS = 10_000

T = TypeVar("T")


def plan(
    lab: Lab,
    home: Home,
    request: Request,
    run: str | None = None,
    *,
    scheduled: bool = False,
    resolve: bool = True,
) -> Plan:
    """With `resolve` off, no runtime is looked at, so nothing is downloaded or built."""
    # The plan keeps the names of uploads, which mean the same on every machine.
    asked, request = request, uploads.with_local_files(home, request)
    pools = [lab.pool(name) for name in dict.fromkeys(request.pools)]
    exports = exports_of(lab, request, home)
    choices = {
        (pool.name, language): choose(lab, pool, request.runtime, language)
        for pool in pools
        for language in {export.model.is_language for export in exports}
    }
    file = kept_file(home, request.inputs, share=resolve) if request.inputs else None
    every = (
        job
        for pool in pools
        for export in exports
        for job in _jobs(
            home, request, export, pool, choices[pool.name, export.model.is_language], file
        )
    )
    unnamed = Plan(run="", request=asked, jobs=tuple(_limited(every)))
    for each in requirements_in(request.require):
        require_metric(unnamed.jobs, each.metric, or_quality=True)
    planned = _for_run(unnamed, run or str(uuid.uuid4()), scheduled=scheduled)
    return resolved(lab, home, planned) if resolve else planned


def _for_run(planned: Plan, run: str, *, scheduled: bool = False) -> Plan:
    """Gives the jobs their ids, which are the same each time that this run is planned."""
    names_files = any(map(is_program, planned.request.models))

    def id_of(job: Job) -> str:
        # The id ties a result to its file's path, which a lab's model keeps out of its id.
        model, config = job.export.model, job.export.config
        file = uploads.portable(model.source.pte) if model.source.pte and names_files else None
        return job_id(run, model.name, file, config, job.pool.name, job.params)

    jobs = (job.but(id=id_of(job), run=run, scheduled=scheduled) for job in planned.jobs)
    return planned.but(run=run, jobs=tuple(jobs))


def exports_of(lab: Lab, request: Request, home: Home | None = None) -> list[Export]:
    """Each model in each config, with each combination of what changes its export.

    With `home`, a `.pte` file has the name that its results have there.
    """
    models = _models(lab, request, home)
    if request.data:
        require_data(request.data, models)
    require_known(request.params, models)
    _require_configs(lab, models, request.configs or ())
    return _limited(
        lab.export(model, config, request.weights or model.weights, params, request.data)
        for model in models
        for config in dict.fromkeys(request.configs or model.configs[:1])
        for params in combinations(model, model.export_params, request.params)
    )


def _require_configs(lab: Lab, models: list[Model], names: Sequence[str]) -> None:
    labels = {config for model in models for config in model.configs}
    for name in names:
        if name not in labels and name not in lab.configs:
            raise unknown("config", name, {*lab.configs, *labels})
    for model in models:
        if names and not any(lab.configs.suits(model, name) for name in names):
            raise InputError(
                f"{model.name} has no config {' or '.join(names)}. "
                f"Choose from: {', '.join(lab.configs.of(model))}."
            )


def _models(lab: Lab, request: Request, home: Home | None) -> list[Model]:
    if request.tokenizer and not any(map(is_program, request.models)):
        raise InputError("--tokenizer goes only with a .pte file. A lab's model names its own.")
    files = {name: Path(name).expanduser() for name in request.models if is_program(name)}
    names = lab.names_of_files([*files.values()], home, request.commit) if files else []
    given = {
        text: model_of_file(name, file, request.tokenizer)
        for (text, file), name in zip(files.items(), names, strict=True)
    }
    models: dict[tuple[str, bool], Model] = {}
    for name in request.models:
        model = given.get(name) or lab.model(name)
        _require_usable(model, request.weights or model.weights)
        models.setdefault((model.name, bool(model.source.pte)), model)
    return list(models.values())


def _require_usable(model: Model, weights: str) -> None:
    if model.source.pte:
        require_program(model.source.pte)
        if weights != model.weights:
            raise InputError(f"{model.name} is already exported, so --weights cannot apply to it.")
    language = model.source.language
    unused = language.folder if language and language.shape and weights == "seeded" else None
    for path in model.reads:
        if path != unused and not path.exists():
            raise InputError(f"{model.name} needs {path}, which does not exist. Correct the path.")
    require_plausible_inputs(model)
    require_weights(model, weights)


def _jobs(
    home: Home, request: Request, export: Export, pool: Pool, choice: Choice, file: GivenFile | None
) -> Iterator[Job]:
    runtime, runner = choice
    export, model = export.but(python=runtime.export_python), export.model
    lap_params = {"threads": pool.threads, **model.lap_params}
    skip = obstacle(export, pool) or unsupported_by_runtime(request, export, runtime)
    if not runner.abilities.lap_params:
        if fixed := sorted(lap_params.keys() & request.params.keys()):
            skip = skip or f"The runner of {pool.name} cannot set {', '.join(fixed)}."
        lap_params = {}
    sampling = pool.sampling.exactly(request.laps) if request.laps else pool.sampling
    require = requirements_in([*request.require, *(() if skip else model.require)])
    feeds = list(feeds_of(home, request, export, runner, file))
    loads, context = load_params(request, model, runner), None if skip else context_of(export)
    sweep = combinations(model, lap_params, request.params)
    loads = [load | depth for load in loads for depth in context_params(request, model)]
    for chosen, planned in ((s | load, feed) for s in sweep for load in loads for feed in feeds):
        require_room(model, context, chosen)
        feed, asked, unable = at_sizes(planned, model, chosen, runner)
        if (depth := int(chosen.get(CONTEXT, 0))) and not runner.abilities.fills_cache:
            unable = (
                f"The {runner.name} runner cannot fill the cache before a prompt. Leave {CONTEXT} "
                "out, or use a runtime with coldlap's own runner."
            )
        job = Job(
            id="",
            run="",
            export=export,
            pool=pool,
            runtime=runtime.name,
            runner=runner.name,
            build=None,
            params=export.params | chosen | asked,
            context_tokens=depth,
            feed=feed,
            sampling=sampling,
            require=tuple(map(str, require)),
            labels=request.labels,
            request=request,
            skip=skip or unable,
        )
        yield job if job.skip else with_load_mode(job, request, runner)


def _limited(items: Iterator[T]) -> list[T]:
    found = list(islice(items, MAX_JOBS + 1))
    if len(found) > MAX_JOBS:
        raise InputError(
            f"The plan has more than {MAX_JOBS} jobs. Split the sweep into several runs."
        )
    return found
