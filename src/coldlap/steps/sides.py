"""Turns a side's name, or a stored result, into what a device needs for a lap."""

import re
from pathlib import Path
from typing import Literal

from coldlap.core.base import Params, Spec
from coldlap.core.comparison import Side
from coldlap.core.errors import InputError
from coldlap.core.job import Job, Labels, Request, Workload
from coldlap.core.result import Result
from coldlap.core.runtime import Build
from coldlap.lab.lab import Lab
from coldlap.lab.models import is_program
from coldlap.lab.plan import plan, resolve_runtime
from coldlap.runtimes.cache import builds_in
from coldlap.runtimes.python import environment_of
from coldlap.steps.export import export, stored_program
from coldlap.store.home import Home

_SIDE = re.compile(
    r"(?P<model>.+\.pte|[^:@]+)(?::(?P<config>[^:@]+))?(?:@(?P<runtime>[^:@]+))?", re.I
)


class SideOptions(Spec):
    """What the sides of a comparison share."""

    pool: str = "host"
    params: Params = {}
    weights: Literal["pretrained", "seeded"] | None = None
    tokenizer: Path | None = None
    labels: Labels = Labels()


def plan_side(
    lab: Lab, home: Home, side: str, setting: SideOptions, *, resolve: bool = True
) -> Job:
    """`side` is `MODEL[:CONFIG][@RUNTIME]`, where MODEL may be a `.pte` file."""
    if not (found := _SIDE.fullmatch(side.strip())):
        raise InputError(f"{side!r} is no side. Write MODEL[:CONFIG][@RUNTIME], or a .pte file.")
    is_file = is_program(found["model"])
    request = Request(
        models=(found["model"],),
        configs=(found["config"],) if found["config"] else None,
        pools=(setting.pool,),
        runtime=found["runtime"],
        params={name: (value,) for name, value in setting.params.items()},
        weights=None if is_file else setting.weights,
        tokenizer=setting.tokenizer if is_file else None,
    )
    (job,) = plan(lab, home, request, resolve=resolve).jobs
    if job.skip:
        raise InputError(f"{side} cannot run on {setting.pool}: {job.skip}")
    return job


def side_of(home: Home, job: Job, label: str) -> Side:
    """Exports the job's program, unless it is cached."""
    assert job.build, "the plan was not resolved"
    program = export(home, job.export)
    return Side(label=label, workload=Workload(program=program, build=job.build, params=job.params))


def stored_side(lab: Lab, home: Home, result: Result) -> Side:
    """The very program, runtime and parameters that a result was measured with."""
    if not result.program or not result.build:
        raise InputError(
            f"The result {result.id} has no program: it was imported, skipped or not exported."
        )
    program, build = stored_program(home, result.program), _stored_build(lab, home, result)
    commit = f" at {result.commit[:12]}" if result.commit else ""
    label = f"runtime {build.name}{commit} ({build.sha256[:8]}), program {program.sha256[:8]}"
    return Side(label=label, workload=Workload(program=program, build=build, params=result.params))


def _stored_build(lab: Lab, home: Home, result: Result) -> Build:
    build = result.build
    assert build
    if result.platform == "host":
        # An environment that was upgraded in place would pass for the old one by its path.
        if build.path.exists() and environment_of(build.path).sha256 == build.sha256:
            return build
        others = (
            resolve_runtime(s, home)
            for s in lab.runtimes.values()
            if s.python and s.python.exists()
        )
        if twin := next((each for each in others if each.sha256 == build.sha256), None):
            return build.but(path=twin.path)
        mend = f"Add a runtime to the lab that has ExecuTorch {build.version} as it was then."
    elif (kept := builds_in(home).path / build.sha256).is_dir():
        return build.but(path=kept)
    else:
        mend = "Run this on the machine that measured it."
    raise InputError(f"The runtime {build.name} ({build.sha256[:8]}) is no longer here. {mend}")
