"""Chooses the runtime and runner of a job, finds its build, and holds the run's labels to it."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.job import Job, Plan
from coldlap.core.pool import Pool
from coldlap.core.request import Labels
from coldlap.core.runtime import EXECUTORCH, INSTALLED, LATEST, Build, RuntimeSpec, owner_and_name
from coldlap.lab.lab import Lab
from coldlap.lab.needs import require_lasting_store, unsupported_by_build
from coldlap.lab.sweep import with_load_mode
from coldlap.pools.kinds import driver_for
from coldlap.runners.base import Runner, runner_named
from coldlap.runtimes.builds import commit_of, missing_files, resolve_build
from coldlap.runtimes.python import environment_of, installed_release, resolve_python
from coldlap.runtimes.wheels import wheel_of
from coldlap.store.home import Home
from coldlap.system.files import files_in

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    runtime: RuntimeSpec
    runner: Runner


def choose(lab: Lab, pool: Pool, asked: str | None = None, language: bool = False) -> Choice:
    """The runtime and runner of a job on this pool that names the runtime `asked`, or none.

    `#REF` alone is the pool's own runtime at that ref.
    """
    asked = pool.runtime + asked if asked and asked.startswith("#") else asked
    spec = runtime_on(lab, pool, asked or pool.runtime)
    runners = _runners(pool, spec)
    able = [each for each in runners if _runs(each, language)]
    held = _names_in(spec)
    if not asked and _is_left_empty(lab, pool, spec, runners, able):
        return choose(lab, pool, INSTALLED, language)
    named = bool(spec.runner or pool.runner)
    fitting = [each for each in able if _fits(each, spec, held, named)]
    if not fitting:
        raise InputError(_mismatch(pool, spec, runners, able))
    return Choice(spec, next((each for each in fitting if each.executable in held), fitting[0]))


def runtime_on(lab: Lab, pool: Pool, name: str) -> RuntimeSpec:
    """On a pool that cannot run coldlap's own Python, `installed` is the release that it has."""
    spec = lab.runtime(name)
    if name == INSTALLED and spec.python:
        runners = _runners(pool, spec)
        if not any(each.abilities.in_python for each in runners) and _takes_wheels(runners):
            return installed_release()
    return spec


def require_true(
    labels: Labels, spec: RuntimeSpec, commit: str | None, version: str | None = None
) -> None:
    """Refuses labels that name another commit than the runtime's build has."""
    if not (commit and _are_about(labels, spec)):
        return
    built = spec.ref or spec.branch
    if labels.commit:
        tags = {version, f"v{version}"}
        if _same_commit(labels.commit, commit) or labels.commit in tags:
            return
        claim = labels.commit
    else:
        claim = re.sub(r"^refs/(heads/)?", "", labels.branch or built)
        # A commit can be on many branches, so only a build from a named ref contradicts one.
        is_pinned = _same_commit(built, commit) or (spec.commit and not spec.ref)
        if claim == built or not spec.repository or is_pinned:
            return
    mend = "give it as the ref" if spec.repository else "use a runtime that follows the repository"
    raise InputError(
        f"The labels name {claim} of {labels.repo}, but the runtime {spec.name} is its commit "
        f"{commit[:12]}, and a label builds nothing. To measure {claim}, {mend} "
        f"(--ref {claim}; see docs/runtimes.md). Otherwise leave the labels out."
    )


def has_runtime(lab: Lab, pool: Pool) -> bool:
    """Whether this machine has what the pool's own runtime needs."""
    try:
        return not missing_files(choose(lab, pool).runtime)
    except InputError:
        return False


def missing_runtimes(lab: Lab, jobs: Iterable[Job]) -> list[str]:
    """What the runtimes of these jobs still need on this machine, each with the next step."""
    found = []
    unbuilt = (job for job in jobs if not (job.skip or job.build))
    for name, runners in dict.fromkeys((job.runtime, job.pool.runners) for job in unbuilt):
        if missing := missing_files(lab.runtime(name)):
            needs_no_build = name != INSTALLED and _takes_wheels(list(map(runner_named, runners)))
            way_on = f" Or name the runtime {INSTALLED}, which needs no build of yours."
            found.append(missing + way_on * needs_no_build)
    return found


def _require_runner(spec: RuntimeSpec, job: Job) -> None:
    executable = job.runner and runner_named(job.runner).executable
    if spec.folder and executable and executable not in _names_in(spec):
        raise InputError(
            f"The runtime {spec.name} has no file named {executable} in {spec.folder}. Build it "
            "for the device and add it, or name another with `runner:` in the runtime's file."
        )


def took_the_installed_release(job: Job, asked: str | None) -> bool:
    """Whether it runs on `installed` only because the lab has no build for its pool."""
    return not asked and job.runtime != job.pool.runtime


def resolve_runtime(spec: RuntimeSpec, home: Home, pool: Pool | None = None) -> Build:
    """The build that a runtime stands for now. A wheel is compiled for the devices of `pool`."""
    if spec.python:
        return resolve_python(spec)
    if spec.from_wheel and pool:
        return resolve_build(spec, home, architecture=driver_for(pool, home).architecture())
    return resolve_build(spec, home)


class Builds:
    """Finds the build that each runtime stands for now, once for all the jobs of a run."""

    def __init__(self, lab: Lab, home: Home) -> None:
        self._lab, self._home = lab, home
        self._found: dict[tuple[str, str | None], Build] = {}

    def added_to(self, job: Job) -> Job:
        """The job with its build, or skipped if the build lacks what it needs."""
        if job.skip or job.build or not job.request:
            return job
        spec = runtime_on(self._lab, job.pool, job.runtime)
        key = spec.name, job.pool.name if spec.from_wheel else None
        if not (build := self._found.get(key)):
            build = self._found[key] = resolve_runtime(spec, self._home, job.pool)
            if spec.from_wheel:
                message = "%s uses the wheel of ExecuTorch %s, with coldlap's own runner"
                log.info(message, job.pool.name, build.version)
        require_true(job.labels, spec, build.commit, build.version)
        runner = runner_named(job.runner or job.pool.runners[0])
        if skip := unsupported_by_build(job.request, job.export, spec, build, runner):
            return job.but(skip=skip)
        return with_load_mode(job.but(build=build), job.request, runner)


def resolved(lab: Lab, home: Home, planned: Plan) -> Plan:
    return planned.but(jobs=tuple(map(Builds(lab, home).added_to, planned.jobs)))


def require_sources(lab: Lab, home: Home, jobs: Iterable[Job]) -> None:
    """Refuses a runtime whose source does not exist or is damaged, and labels that it belies.

    It builds nothing from a repository. What this machine lacks or cannot reach is checked where
    the job is measured.
    """
    require_lasting_store(jobs := list(jobs))
    unbuilt = {(j.runtime, j.runner, j.labels): j for j in jobs if j.request and not j.skip}
    for job in unbuilt.values():
        if not missing_files(spec := runtime_on(lab, job.pool, job.runtime)):
            with suppress(DeviceError):
                _require_source(spec, home, job)


def _are_about(labels: Labels, spec: RuntimeSpec) -> bool:
    """Whether the labels name the runtime's repository, and not that of the user's own app."""
    ours = {EXECUTORCH, owner_and_name(spec.repository or EXECUTORCH)}
    return owner_and_name(labels.repo or "") in ours


def _same_commit(one: str, other: str) -> bool:
    one, other = one.strip().lower(), other.lower()
    return one.startswith(other) or other.startswith(one)


def _require_source(spec: RuntimeSpec, home: Home, job: Job) -> None:
    """What it fetches is kept, and the run needs it anyway."""
    _require_runner(spec, job)
    if spec.export_python:
        environment_of(spec.export_python)
    is_in_doubt = spec.release not in (None, LATEST, installed_release().release)
    if is_in_doubt and [*map(int, re.findall(r"\d+", spec.release or ""))] < [1, 5]:
        raise InputError(
            f"The wheels of ExecuTorch {spec.release} have no C++ SDK. Choose a release from 1.5.0 "
            "on, or name its Python environment or your own build, as docs/runtimes.md shows."
        )
    if is_in_doubt or spec.wheel:
        wheel_of(spec, driver_for(job.pool, home).architecture())
    if spec.repository:
        require_true(job.labels, spec, commit_of(spec, home))
    elif _are_about(job.labels, spec) or not (spec.from_wheel or spec.folder):
        build = resolve_runtime(spec, home, job.pool)
        require_true(job.labels, spec, build.commit, build.version)


def _runners(pool: Pool, spec: RuntimeSpec) -> list[Runner]:
    named = spec.runner or pool.runner
    return [runner_named(name) for name in ([named] if named else pool.runners)]


def _runs(runner: Runner, language: bool) -> bool:
    return runner.abilities.language_models if language else runner.abilities.other_models


def _takes_wheels(runners: list[Runner]) -> bool:
    return any(each.abilities.built_from_wheels for each in runners)


def _fits(runner: Runner, spec: RuntimeSpec, held: set[str], named: bool) -> bool:
    abilities = runner.abilities
    if spec.from_wheel:
        return abilities.built_from_wheels
    if spec.python:
        return abilities.in_python or (named and not runner.executable)
    # What an archive, a URL or a repository holds is not known yet, and stock runners came first.
    is_expected = named or runner.executable in held or not abilities.built_from_wheels
    return is_expected and not abilities.in_python


def _names_in(spec: RuntimeSpec) -> set[str]:
    return {path.name for path in files_in(spec.folder)} if spec.folder else set()


def _is_left_empty(
    lab: Lab, pool: Pool, spec: RuntimeSpec, runners: list[Runner], able: list[Runner]
) -> bool:
    """Whether this is the shipped folder for the user's own build, with nothing for this job.

    A runtime that anyone chose, or a folder with files that no runner knows, is never passed over.
    """
    is_shipped = spec.folder == lab.root / "runtimes" / spec.name and not spec.runner
    if not is_shipped or "runtime" in pool.model_fields_set:
        return False
    held = {name for name in _names_in(spec) if not name.startswith(".")}
    is_for_other_models = any(each.executable in held for each in runners) and not any(
        each.executable in held for each in able
    )
    return _takes_wheels(able) and (not held or is_for_other_models)


def _mismatch(pool: Pool, spec: RuntimeSpec, runners: list[Runner], able: list[Runner]) -> str:
    if not able:
        return (
            f"The {runners[0].name} runner cannot run this kind of model. Name another with "
            f"`runner:` in the file of the runtime {spec.name} or of the pool {pool.name}."
        )
    wanted = [
        *(["a Python environment"] if any(each.abilities.in_python for each in able) else []),
        *(["a release"] if _takes_wheels(able) else []),
        *(
            f"a build of {each.executable or each.name}"
            for each in able
            if not each.abilities.in_python
        ),
    ]
    return (
        f"The pool {pool.name} needs {' or '.join(wanted)}, and the runtime {spec.name} is not. "
        "Name another with --runtime, or see docs/runtimes.md."
    )
